# The tests start the trainers directly, which a cross build can't.
if not is_variable('trainer') or meson.is_cross_build()
  subdir_done()
endif

harness_args = ['-D_XOPEN_SOURCE=700',
  '-DTRAINER="@0@"'.format(trainer.full_path()),
  '-DFASHION_MNIST="@0@"'.format(fashion_mnist)]
harness_suites = {'input': trainer, 'resume': trainer, 'fashion_mnist': trainer}

mpirun = find_program('mpirun', required: false)
if is_variable('mpi_trainer') and mpirun.found()
  harness_args += ['-DMPIRUN="@0@"'.format(mpirun.full_path()),
    '-DMPI_TRAINER="@0@"'.format(mpi_trainer.full_path())]
  harness_suites += {'ranks': [trainer, mpi_trainer]}
endif

foreach name, programs : harness_suites
  test('training-' + name,
    executable('test_' + name, 'test_' + name + '.c', 'harness.c',
      c_args: harness_args,
      dependencies: [testing_dep, zlib_dep]),
    depends: programs,
    env: {'OPENBLAS_NUM_THREADS': '1'},
    workdir: meson.current_build_dir(),
    suite: 'training',
    timeout: 600)
endforeach
