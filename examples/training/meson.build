fashion_mnist = '/usr/share/datasets/fashion-mnist'

zlib_dep = dependency('zlib', version: '>=1.2.11', required: false)
cblas_dep = dependency('openblas', 'cblas', 'blas', required: false)
if (is_disabler(example_common_dep) or not zlib_dep.found()
    or not cblas_dep.found()
    or not cc.has_function('cblas_sgemm', prefix: '#include <cblas.h>',
      dependencies: cblas_dep))
  message('The Fashion-MNIST trainer is left out: it needs zlib and a CBLAS.')
  subdir_done()
endif

training_needs = declare_dependency(
  compile_args: ['-D_XOPEN_SOURCE=700',
    '-DFASHION_MNIST="@0@"'.format(fashion_mnist)],
  dependencies: [gradstep_dep, example_common_dep, zlib_dep, cblas_dep, m_dep])

# What the two trainers share.
training_dep = declare_dependency(
  link_with: static_library('training', 'checkpoint.c', 'dataset.c',
    'network.c', 'options.c', 'report.c', 'run.c',
    dependencies: training_needs),
  include_directories: '.',
  dependencies: training_needs)

trainer = executable('train', 'train.c', dependencies: training_dep)

if gradstep_mpi_dep.found()
  mpi_trainer = executable('train-mpi', 'train_mpi.c',
    dependencies: [training_dep, gradstep_mpi_dep])
endif
