# The whole library must be instrumented, so this takes a build of its own:
#
#   CC=clang meson setup build-fuzz -Db_sanitize=address,undefined \
#     -Db_lundef=false -Dc_args=-fsanitize=fuzzer-no-link
#   ninja -C build-fuzz tests/fuzz/checkpoint
#   build-fuzz/tests/fuzz/checkpoint -max_total_time=600 -max_len=8192
executable('checkpoint', 'checkpoint.c', '../support/testing.c',
  include_directories: lib_include,
  dependencies: [trainer_dep, testing_headers_dep, m_dep],
  link_with: gradstep_static_lib,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false)
