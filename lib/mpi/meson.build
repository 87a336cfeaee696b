# libgradstep-mpi. Where it isn't built, gradstep_mpi_dep is not found.
gradstep_mpi_dep = dependency('', required: false)

# A cross build would find the build machine's mpicc.
mpi_wanted = get_option('mpi').disable_auto_if(meson.is_subproject()).require(
  not meson.is_cross_build(),
  error_message: 'libgradstep-mpi cannot be cross-built')
mpi_dep = dependency('mpi', language: 'c', required: mpi_wanted,
  include_type: 'system')
if not mpi_dep.found()
  subdir_done()
endif

# The three from lib/ are utilities that libgradstep doesn't export.
mpi_sources = files(
  'agreement.c',
  'error.c',
  'exchange.c',
  'layout.c',
  'load.c',
  'mean.c',
  'meeting.c',
  'optimizer.c',
  'save.c',
  'step.c',
  'tensors.c',
  '../base/hash.c',
  '../base/ranges.c',
  '../platform/file.c',
)

gradstep_mpi_lib = library('gradstep-mpi', mpi_sources,
  c_args: lib_args + ['-DGRADSTEP_MPI_BUILDING_DLL'],
  include_directories: lib_include,
  dependencies: [gradstep_dep, mpi_dep],
  gnu_symbol_visibility: 'hidden',
  override_options: lib_options,
  version: meson.project_version(),
  install: true)

gradstep_mpi_dep = declare_dependency(link_with: gradstep_mpi_lib,
  dependencies: [gradstep_dep, mpi_dep])
meson.override_dependency('gradstep-mpi', gradstep_mpi_dep)

install_headers('../../include/gradstep_mpi.h')
import('pkgconfig').generate(gradstep_mpi_lib,
  description: 'Data-parallel training with sharded optimizer state, on MPI',
  libraries: [gradstep_lib, mpi_dep])
