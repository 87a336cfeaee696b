subdir('races')
subdir('training')
