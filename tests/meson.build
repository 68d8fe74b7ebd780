# Unit tests mirror src/: each folder's meson.build adds its files to `unit_sources`, and all of
# them are linked into one program, `unit-tests`.
unit_sources = files('unit.c')

subdir('base')
subdir('model')
subdir('elf')
subdir('symbols')
subdir('recorder')
subdir('unwind')
subdir('runtimes')
subdir('capture')

subdir('store')
subdir('history')
subdir('analysis')
subdir('formats')
subdir('agent')
subdir('fuzz')
executable('unit-tests', unit_sources, dependencies: core)
executable('plant-history',
  files('tools/plant_history.c', 'tools/planted_days.c', 'tools/planted_rows.c'),
  dependencies: core)
