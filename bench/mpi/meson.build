if not gradstep_mpi_dep.found()
  subdir_done()
endif

# meson compile -C build bench-mpi
run_target('bench-mpi', command: [
  find_program('../../tests/mpi/run-ranks.sh'), '600', '2',
  executable('sharded', 'sharded.c', dependencies: gradstep_mpi_dep)])
