# The other libraries, as modules for `bench --peer`. This is a project of its
# own, since only it needs their environment. tools/bench sets both up.
project('gradstep-peers', 'cpp',
  meson_version: '>=1.13.0',
  default_options: ['cpp_std=gnu++23', 'buildtype=release', 'warning_level=2'])

cxx = meson.get_compiler('cpp')
prefix = get_option('environment')
python = run_command(prefix / 'bin/python', '-c', '''import sysconfig as s
print(s.get_path("include"), s.get_path("purelib"),
      s.get_config_var("LDVERSION"), sep="\n")''',
  check: true).stdout().split('\n')

harness = include_directories('..', '../../include')

python_dep = declare_dependency(
  compile_args: '-isystem' + python[0],
  link_args: ['-L' + prefix / 'lib', '-lpython' + python[2]])
torch_dep = declare_dependency(
  compile_args: ['-isystem' + prefix / 'include',
    '-isystem' + prefix / 'include/torch/csrc/api/include'],
  link_args: ['-L' + prefix / 'lib', '-ltorch_cpu', '-lc10'])

shared_module('optax', 'optax.cpp', name_prefix: '',
  cpp_args: [f'-DPYTHON_HOME="@prefix@"',
    '-DPEERS_FOLDER="@0@"'.format(meson.current_source_dir())],
  include_directories: harness, dependencies: python_dep)

shared_module('pytorch', 'pytorch.cpp', name_prefix: '',
  include_directories: harness, dependencies: torch_dep)

# DeepSpeed compiles its kernel on the user's machine, with these flags.
simd = '-D__SCALAR__'
foreach macro, flag : {'__ARM_NEON': '-D__NEON__', '__AVX2__': '-D__AVX256__',
    '__AVX512F__': '-D__AVX512__'}
  if cxx.get_define(macro, args: '-march=native') != ''
    simd = flag
  endif
endforeach
sources = python[1] / 'deepspeed/ops/csrc'
shared_module('deepspeed', 'deepspeed.cpp', name_prefix: '',
  cpp_args: ['-march=native', simd, '-isystem' + sources,
    '-isystem' + sources / 'includes'],
  include_directories: harness,
  dependencies: [torch_dep, python_dep, dependency('openmp')])
