unit_args = [
  '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests' / 'fixtures'),
  '-DTIERS="@0@"'.format(' '.join(gradstep_tiers)),
]

trainer_dep = declare_dependency(
  link_with: static_library('trainer', 'trainer.c', 'inspect.c', 'model.c',
    dependencies: testing_headers_dep),
  compile_args: unit_args,
  include_directories: '.')

# Suites whose subject is in the kernels run on each tier.
on_each_tier = ['clipping', 'convert', 'custom', 'digest', 'fixture',
  'float_mode', 'formulas', 'guard', 'half_weights', 'kernels', 'library',
  'properties', 'skipping', 'sparse', 'state', 'vtable']
on_best_tier = ['average', 'checkpoints', 'groups', 'schedules', 'settings',
  'shards', 'state_bits', 'tensors', 'threads']

foreach name : on_each_tier + on_best_tier
  program = executable('test_' + name, 'test_' + name + '.c',
    dependencies: [trainer_dep, testing_dep])
  if name in on_each_tier
    foreach tier, env : tier_envs
      test(name + '-' + tier, program, env: env, suite: 'unit', timeout: 300)
    endforeach
  else
    test(name, program, suite: 'unit', timeout: 300)
  endif
  if name in ['digest', 'fixture']
    run_target('rewrite-' + name, command: program,
      env: {'REWRITE_FIXTURES': '1'})
  endif
endforeach

if host_machine.system() == 'linux'
  subdir('posix')
endif
