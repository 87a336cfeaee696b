# The whole library must be instrumented, as `.ci/run fuzz` does.
executable('checkpoint', 'checkpoint.c', '../support/testing.c',
  include_directories: lib_include,
  dependencies: [trainer_dep, testing_headers_dep, m_dep],
  link_with: gradstep_static_lib,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false)
