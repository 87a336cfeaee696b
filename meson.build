project('gradstep', 'c',
  version: '1.0.0',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2',
    'default_library=both'])

cc = meson.get_compiler('c')
m_dep = cc.find_library('m', required: false)
threads_dep = dependency('threads')
public_include = include_directories('include')

subdir('lib')
subdir('lib/mpi')

if get_option('examples').disable_auto_if(meson.is_subproject()).allowed()
  subdir('examples')
endif

check_dep = dependency('check',
  required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check_dep.found()
  subdir('tests')
endif

if get_option('bench')
  subdir('bench')
endif
