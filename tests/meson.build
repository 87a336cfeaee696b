if not is_variable('gradstep_dep')
  subdir_done()
endif

subdir('support')

subdir('unit')
subdir('reference')
subdir('races')
subdir('training')
subdir('mpi')
subdir('packaging')
