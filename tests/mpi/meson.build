# ThreadSanitizer can't follow Open MPI's threads, which it did not compile.
sanitizer = get_option('b_sanitize')
if (not gradstep_mpi_dep.found() or sanitizer == 'thread'
    or not find_program('orterun', required: false).found())
  subdir_done()
endif

run_ranks = find_program('run-ranks.sh')

# Ranks may outnumber the cores, so they must not spin or be pinned.
politely = ['--bind-to', 'none', '--mca', 'mpi_yield_when_idle', '1']

# Open MPI never frees some of its memory. allocations.c counts ours.
ranks_env = {'ASAN_OPTIONS': 'detect_leaks=0'}

ranks_dep = declare_dependency(
  link_with: static_library('ranks', 'ranks.c', 'twins.c',
    dependencies: [mpi_dep, testing_support_dep.partial_dependency(
      compile_args: true, includes: true)]),
  dependencies: [testing_support_dep, mpi_dep])

programs = {}
foreach name : ['step', 'failures', 'checkpoints', 'costs', 'huge']
  programs += {name: executable(name, name + '.c',
    c_args: '-DSANITIZED=@0@'.format(sanitizer == 'none' ? 0 : 1),
    dependencies: [ranks_dep, gradstep_mpi_dep])}
endforeach

# --wrap reaches only what is linked statically, so MPI's own calls pass by.
programs += {'allocations': executable('allocations', 'allocations.c',
  objects: gradstep_mpi_lib.extract_all_objects(recursive: false),
  link_with: gradstep_static_lib,
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
    '-Wl,--wrap=strdup,--wrap=free'],
  dependencies: ranks_dep)}

foreach name, rank_counts : {
  'step': [1, 2, 3, 4],
  'failures': [2, 3],
  'checkpoints': [1, 4],
  'costs': [1, 2, 3, 4],
  'allocations': [3],
}
  foreach ranks : rank_counts
    test('@0@-on-@1@'.format(name, ranks), run_ranks,
      args: ['240', ranks.to_string(), politely, programs[name]],
      env: ranks_env, suite: 'mpi', timeout: 270, is_parallel: false)
  endforeach
endforeach

# Too slow for every run: meson compile -C build test-mpi-huge
run_target('test-mpi-huge',
  command: [run_ranks, '900', '2', politely, programs['huge']], env: ranks_env)
