sources += files(
  'cpu_list.c',
  'error.c',
  'injected.c',
  'output.c',
  'resident.c',
  'secrets.c',
  'text.c',
  'units.c',
  'wall_time.c',
)
