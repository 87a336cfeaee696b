posix_args = ['-D_POSIX_C_SOURCE=200809L']

# output.h and plot.h. They need POSIX: elsewhere, what uses them isn't built.
example_common_dep = disabler()
if host_machine.system() != 'windows'
  example_common_dep = declare_dependency(
    link_with: static_library('example-common', 'output.c', 'plot.c',
      c_args: posix_args),
    compile_args: posix_args,
    include_directories: '.')
endif
