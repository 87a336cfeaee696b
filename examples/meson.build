small_examples = []
foreach name : ['minimal', 'custom', 'direct']
  small_examples += executable(name, name + '.c', dependencies: gradstep_dep)
endforeach

openmp_dep = dependency('openmp', required: false)
if openmp_dep.found()
  small_examples += executable('openmp', 'openmp.c',
    dependencies: [gradstep_dep, openmp_dep])
endif

subdir('common')

# Linked with the archive, so that they run wherever the prefix is moved.
races_dep = declare_dependency(
  link_with: gradstep_static_lib,
  include_directories: public_include,
  compile_args: '-D_XOPEN_SOURCE=700',
  dependencies: [example_common_dep, m_dep, threads_dep])
races_lib = static_library('races',
  'races/flags.c', 'races/picture.c', 'races/race.c', dependencies: races_dep)
canyon_program = executable('canyon', 'races/canyon.c',
  link_with: races_lib, dependencies: races_dep, install: true)
saddle_program = executable('saddle', 'races/saddle.c',
  link_with: races_lib, dependencies: races_dep, install: true)

subdir('training')
