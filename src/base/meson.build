sources += files(
  'cpu_list.c',
  'error.c',
  'injected.c',
  'output.c',
  'text.c',
  'units.c',
)
