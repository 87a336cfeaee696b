if gradstep_mpi_dep.found()
  executable('bench-mpi', 'sharded.c', dependencies: gradstep_mpi_dep)
endif
