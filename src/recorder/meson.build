sources += files(
  'jit_naming.c',
  'kernel_naming.c',
  'lane.c',
  'naming.c',
  'services.c',
  'symbolize.c',
)
