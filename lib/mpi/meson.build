# libgradstep-mpi. Where it isn't built, gradstep_mpi_dep is not found.
gradstep_mpi_dep = dependency('', required: false)

# A cross build would find the build machine's mpicc.
mpi_wanted = get_option('mpi').disable_auto_if(meson.is_subproject()).require(
  not meson.is_cross_build(),
  error_message: 'libgradstep-mpi cannot be cross-built')
mpi_dep = dependency('mpi', language: 'c', required: mpi_wanted)
if not mpi_dep.found()
  subdir_done()
endif
