subdir('common')
subdir('races')
subdir('training')
