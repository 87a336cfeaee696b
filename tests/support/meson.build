# A test's inputs must have the same bits everywhere, so no fused arithmetic.
testing_args = ['-ffp-contract=off']

# Check, main and testing.h, for a suite that picks the library's kind itself.
testing_support_dep = declare_dependency(
  link_whole: static_library('testing', 'main.c', 'testing.c',
    c_args: testing_args,
    include_directories: public_include,
    dependencies: check_dep),
  compile_args: testing_args,
  include_directories: [public_include, '.'],
  dependencies: [check_dep, m_dep, threads_dep])

testing_headers_dep = testing_support_dep.partial_dependency(
  compile_args: true, includes: true)

# All that most suites need.
testing_dep = declare_dependency(
  dependencies: [testing_support_dep, gradstep_dep])

# To run a suite on each tier, skipping those that the CPU lacks:
#
#   foreach tier, env : tier_envs
#     test('name-' + tier, program, env: env)
#   endforeach
tier_envs = {}
foreach tier : gradstep_tiers
  tier_envs += {tier: {'GRADSTEP_ISA': tier}}
endforeach
