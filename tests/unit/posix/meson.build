sanitizers = get_option('b_sanitize')
posix_deps = [trainer_dep, testing_dep]

page_edges = executable('test_page_edges', 'test_page_edges.c',
  dependencies: posix_deps)
foreach tier, env : tier_envs
  test('page_edges-' + tier, page_edges, env: env, suite: 'unit', timeout: 300)
endforeach

suites = {'files': 'unit'}
emulated = host_machine.cpu_family() != build_machine.cpu_family()
# Neither ThreadSanitizer nor qemu-user can start threads after a fork.
if sanitizers != 'thread' and not emulated
  suites += {'workers': 'process'}
endif
# A sanitizer's or an emulator's memory would be counted as the library's.
if sanitizers == 'none' and not emulated
  suites += {'memory': 'process'}
endif
foreach name, suite : suites
  test(name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: posix_deps),
    suite: suite, timeout: 300)
endforeach

wraps = []
foreach function : ['malloc', 'calloc', 'realloc', 'strdup', 'realpath', 'free',
    'pthread_create']
  wraps += '-Wl,--wrap=' + function
endforeach
test('allocation',
  executable('test_allocation', 'test_allocation.c',
    dependencies: [trainer_dep, testing_support_dep],
    link_with: gradstep_static_lib,
    link_args: wraps),
  suite: 'unit', timeout: 300)

test('huge', executable('test_huge', 'test_huge.c', dependencies: posix_deps),
  suite: 'slow', timeout: 600)
