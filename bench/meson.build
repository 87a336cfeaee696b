add_languages('cpp', native: false)

bench_include = [include_directories('.'), public_include]
native = ['-march=native'] + cc.get_supported_arguments(
  '-mprefer-vector-width=512')

# -Ofast is given to the compiler only. The linker would add code that changes
# the floating-point mode of the whole process. The gnu23 dialect, unlike c23,
# lets GCC fuse multiplications and additions, as it does by default.
bench_parts = []
ofast = ['-Ofast', '-Wno-deprecated-ofast', native]
foreach level, flags : {'o2': ['-O2'], 'ofast': ofast}
  foreach real : ['float', 'double']
    loop = f'textbook_@level@_@real@'
    bench_parts += static_library(loop, 'contestants/textbook.c',
      c_args: [flags, '-DREAL=' + real, '-DLOOP=' + loop],
      override_options: ['c_std=gnu23'],
      include_directories: bench_include)
  endforeach
endforeach

bench_parts += static_library('limits', 'contestants/limits.c',
  c_args: ['-O3', '-fno-math-errno', native],
  include_directories: bench_include)

executable('bench', 'main.c', 'cases.c', 'race.c', 'workload.c',
  'contestants/chores.c', 'contestants/loops.c', 'contestants/ours.c',
  'contestants/wrapper.cpp',
  c_args: '-D_GNU_SOURCE',
  include_directories: bench_include,
  link_with: bench_parts,
  dependencies: [gradstep_dep, m_dep, dependency('openmp'), dependency('dl')],
  export_dynamic: true) # for the modules in peers/

subdir('mpi')
