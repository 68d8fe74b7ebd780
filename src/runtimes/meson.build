sources += files(
  'inspected.c',
  'memory.c',
  'runtime.c',
  'service.c',
)
sources += files('python/binary.c', 'python/code.c', 'python/lines.c', 'python/runtime.c')
subdir('jvm')
