subdir('support')

subdir('unit')
subdir('fuzz')
subdir('reference')
subdir('races')
subdir('training')
subdir('mpi')
subdir('packaging')

# `meson test --suite slow` runs the rest.
if not meson.is_subproject()
  add_test_setup('quick', exclude_suites: ['slow'], is_default: true)
endif
