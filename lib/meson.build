# No fused multiply-add, so that every CPU rounds alike. No strict aliasing, as a
# pass holds any rule's coefficients in one buffer.
lib_args = ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-ffp-contract=off',
  '-fno-math-errno', '-fno-strict-aliasing']
lib_include = [public_include, include_directories('.')]
# A parent project's options reach a subproject, and kernels at -O0 are useless.
lib_options = ['c_std=c23']
kernel_options = lib_options + (meson.is_subproject() ? ['optimization=3'] : [])
on_windows = host_machine.system() == 'windows'

# Each tier's header in simd/, and the flags that its kernels alone get.
tiers = {'generic': ['portable', []]}
if host_machine.cpu_family() == 'x86_64'
  # MinGW's GCC spills wide registers to a stack that it hasn't aligned.
  spills = on_windows ? ['-Wa,-muse-unaligned-vector-move'] : []
  tiers = {
    'generic': ['sse2', []],
    'avx2': ['avx2', ['-mavx2', '-mf16c', '-mfma'] + spills],
    'avx512': ['avx512', ['-mavx512f', '-mavx512bw', '-mavx512dq',
      '-mavx512vl', '-mf16c'] + spills],
  }
elif host_machine.cpu_family() == 'aarch64'
  tiers += {'neon': ['neon', []]}
endif

gradstep_tiers = []
kernels = []
foreach tier, build : tiers
  gradstep_tiers += tier
  foreach bits : ['32', '64']
    name = tier + '_f' + bits
    kernels += static_library(name, 'kernels/kernels.c',
      c_args: lib_args + build[1] + ['-DREAL_BITS=' + bits,
        '-DTIER_HEADER="simd/' + build[0] + '.h"', '-DKERNELS=gradstep_' + name],
      include_directories: lib_include,
      gnu_symbol_visibility: 'hidden',
      override_options: kernel_options,
      pic: true,
    ).extract_all_objects(recursive: false)
  endforeach
endforeach

sources = files(
  'algorithms/arrays.c',
  'algorithms/builtin.c',
  'algorithms/config.c',
  'algorithms/recipes.c',
  'base/error.c',
  'base/hash.c',
  'base/ranges.c',
  'checkpoint/frames.c',
  'checkpoint/load.c',
  'checkpoint/save.c',
  'kernels/dispatch.c',
  'kernels/types.c',
  'optimizer/groups.c',
  'optimizer/optimizer.c',
  'optimizer/scaling.c',
  'optimizer/schedules.c',
  'optimizer/settings.c',
  'optimizer/slabs.c',
  'optimizer/sparse.c',
  'optimizer/state.c',
  'optimizer/step.c',
  'optimizer/storage.c',
  'optimizer/tensors.c',
  'optimizer/threads.c',
  'platform/file.c',
  'platform/pool.c',
)

lib_deps = [m_dep, threads_dep]
lib_kwargs = {
  'sources': sources,
  'objects': kernels,
  'include_directories': lib_include,
  'dependencies': lib_deps,
  'override_options': lib_options,
  'gnu_symbol_visibility': 'hidden',
}

gradstep_lib = library('gradstep',
  c_args: lib_args + (on_windows ? ['-DGRADSTEP_BUILDING_DLL'] : []),
  version: meson.project_version(),
  install: true,
  kwargs: lib_kwargs)

# For tests that reach inside, whatever default_library is.
gradstep_static_lib = static_library('gradstep-internal',
  c_args: lib_args,
  build_by_default: false,
  kwargs: lib_kwargs)

gradstep_dep = declare_dependency(link_with: gradstep_lib,
  include_directories: public_include,
  dependencies: lib_deps)
