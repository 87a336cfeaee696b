test_reference = executable('test_reference',
  'test_reference.c', 'reader.c', 'replay.c',
  dependencies: testing_dep)

foreach tier, env : tier_envs
  test('reference-' + tier, test_reference,
    env: env,
    workdir: meson.current_source_dir(),
    suite: 'reference',
    timeout: 300)
endforeach

# The system's Python, which is where Debian puts NumPy, can load only a shared
# library that was built for this machine's glibc, without sanitizers.
system_python = find_program('/usr/bin/python3', 'python3', required: false)
if (system_python.found() and not meson.is_cross_build()
    and cc.has_header_symbol('stdio.h', '__GLIBC__')
    and get_option('default_library') != 'static'
    and get_option('b_sanitize') == 'none')
  test('python-example', system_python,
    args: ['-B', files('test_python_example.py')],
    env: {
      'LD_LIBRARY_PATH': meson.project_build_root() / 'lib',
      'PYTHONPATH': meson.project_source_root() / 'examples/python',
    },
    depends: gradstep_lib,
    suite: 'python')
endif
