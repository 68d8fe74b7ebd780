sources += files(
  'error.c',
  'output.c',
  'text.c',
  'units.c',
)
