project('gradstep', 'c',
  version: '1.0.0',
  meson_version: '>=1.13.0',
  default_options: ['c_std=c23', 'cpp_std=c++23', 'buildtype=release',
    'warning_level=2', 'default_library=both', 'pkgconfig.relocatable=true'])

# Cross compilers are packaged later than native ones.
oldest = {'gcc': meson.is_cross_build() ? 15 : 16, 'clang': 22}
cc = meson.get_compiler('c')
if cc.version().version_compare('<@0@'.format(oldest.get(cc.get_id(), 0)))
  error('gradstep needs', cc.get_id(), oldest[cc.get_id()], 'or later, not',
    cc.version())
endif

m_dep = cc.find_library('m', required: false)
threads_dep = dependency('threads')
public_include = include_directories('include')

# At link time these add start-up code that changes the floating-point mode of
# every program that loads the library. The sources refuse them at compile time.
foreach flag : ['-ffast-math', '-Ofast', '-funsafe-math-optimizations']
  if flag in get_option('c_link_args')
    error('gradstep cannot be linked with ' + flag)
  endif
endforeach

subdir('lib')
subdir('lib/packaging')
subdir('lib/mpi')

if get_option('examples').disable_auto_if(meson.is_subproject()).allowed()
  subdir('examples')
endif

check_dep = dependency('check', include_type: 'system',
  required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check_dep.found()
  subdir('tests')
endif

if get_option('bench')
  subdir('bench')
endif
