# How other builds find gradstep: as a subproject, by pkg-config and by CMake.

meson.override_dependency('gradstep', gradstep_dep)

install_headers('../../include/gradstep.h', '../../include/gradstep.hpp')

import('pkgconfig').generate(gradstep_lib,
  description: 'First-order optimizers for C and C++ training code')

# Meson's cmake module would make CMake a requirement for building gradstep.
fs = import('fs')
kind = get_option('default_library')
cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'POINTER_SIZE': cc.sizeof('void *'),
  'BINDIR': get_option('prefix') / get_option('bindir'),
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'SHARED': kind == 'static' ? '' : fs.name(gradstep_lib.full_path()),
  'STATIC': kind == 'shared' ? '' : 'libgradstep.a',
}
foreach name : ['gradstep-config.cmake', 'gradstep-config-version.cmake']
  configure_file(input: name + '.in', output: name,
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake' / 'gradstep',
    install_tag: 'devel')
endforeach
