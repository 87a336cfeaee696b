project('trainer', 'c', default_options: ['c_std=c99'])

executable('trainer', 'trainer.c', dependencies: dependency('gradstep'))

# Never built: its flags are those that the trainer would have alone.
executable('alone', 'trainer.c', build_by_default: false)
