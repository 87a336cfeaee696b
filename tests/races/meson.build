# These suites start the examples themselves, which an emulator can't follow.
if (not is_variable('small_examples') or meson.is_cross_build() or
    host_machine.system() == 'windows')
  subdir_done()
endif

programs_args = [
  '-D_XOPEN_SOURCE=700',
  '-DSOURCE_FOLDER="@0@"'.format(meson.current_source_dir()),
  '-DBUILD_FOLDER="@0@"'.format(meson.current_build_dir()),
  '-DEXAMPLES_FOLDER="@0@"'.format(meson.project_build_root() / 'examples')]

race_suites = {}
foreach name : ['results', 'failures', 'pictures', 'small']
  race_suites += {name: executable(name, name + '.c', 'programs.c',
    c_args: programs_args, dependencies: testing_dep)}
endforeach

race_programs = [canyon_program, saddle_program]
foreach name : ['results', 'failures']
  test('races-' + name, race_suites[name],
    depends: race_programs, suite: 'races', timeout: 300)
endforeach

gnuplot = find_program('gnuplot', required: false)
if gnuplot.found()
  test('races-pictures', race_suites['pictures'],
    env: {'GNUPLOT_PATH': import('fs').parent(gnuplot.full_path())},
    depends: race_programs, suite: 'races', timeout: 300)
endif

foreach example : small_examples
  test('example-' + example.name(), race_suites['small'],
    env: {'EXAMPLE': example.name(), 'OMP_NUM_THREADS': '2'},
    depends: example, suite: 'races', timeout: 120)
endforeach
