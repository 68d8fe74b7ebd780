sources += files(
  'inspected.c',
  'loops.c',
  'memory.c',
  'runtime.c',
  'service.c',
)
sources += files('lua/binary.c', 'lua/function.c', 'lua/runtime.c')
sources += files('luajit/binary.c', 'luajit/runtime.c')
sources += files('php/function.c', 'php/runtime.c')
sources += files('python/binary.c', 'python/code.c', 'python/lines.c', 'python/runtime.c')
subdir('jvm')
subdir('v8')
