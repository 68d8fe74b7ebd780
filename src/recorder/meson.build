sources += files(
  'services.c',
)
