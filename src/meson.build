# Each folder adds its files to `sources` and the libraries that it needs to `libraries`.
# A folder includes only from those before it.
source_root = include_directories('.')
sources = []
libraries = [
  dependency('glib-2.0', version: '>=2.64', include_type: 'system'),
  dependency('threads'),
  cc.find_library('m'),
]

subdir('base')
subdir('model')
subdir('elf')
subdir('unwind')
subdir('symbols')
subdir('runtimes')
subdir('capture')
subdir('store')
subdir('recorder')
subdir('analysis')
subdir('formats')
subdir('import')

core = declare_dependency(
  link_with: static_library('sonde-core', sources,
    include_directories: source_root, dependencies: libraries),
  include_directories: source_root,
  dependencies: libraries)

subdir('cli')
