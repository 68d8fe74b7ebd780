sources += files(
  'cpu_list.c',
  'error.c',
  'output.c',
  'text.c',
  'units.c',
)
