test('short-vtable',
  executable('short-vtable', 'short_vtable.c', dependencies: testing_dep),
  suite: 'abi')

if add_languages('cpp', required: false, native: false)
  foreach standard : ['c++17', 'c++23']
    name = 'wrapper-' + standard
    test(name,
      executable(name, 'wrapper.cpp', dependencies: testing_dep,
        override_options: {'cpp_std': standard}),
      suite: 'cpp')
  endforeach
else
  subdir_done()
endif

# The rest build programs of their own with this machine's plain compilers.
if (meson.is_cross_build() or meson.is_subproject()
    or host_machine.system() != 'linux' or get_option('b_sanitize') != 'none'
    or get_option('default_library') != 'both')
  subdir_done()
endif

python = find_program('python3')
outside = {
  'CC': ' '.join(cc.cmd_array()),
  'CXX': ' '.join(meson.get_compiler('cpp').cmd_array()),
  'GRADSTEP_BUILD': meson.project_build_root(),
  'GRADSTEP_EXAMPLES': get_option('examples').allowed().to_string(),
  'PYTHONDONTWRITEBYTECODE': '1',
}

# One at a time, since `meson install` first builds whatever is out of date.
foreach topic : ['PkgConfig', 'CMake', 'Symbols', 'Races', 'Docs']
  test(topic.to_lower(), python,
    args: [files('installed.py'), topic],
    env: outside, is_parallel: false, timeout: 600, suite: 'packaging')
endforeach

test('fast-math', python,
  args: [files('from_source.py'), 'FastMath'],
  env: outside, timeout: 300, suite: 'packaging')
