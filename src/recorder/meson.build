sources += files(
  'committer.c',
  'drainer.c',
  'jit_naming.c',
  'kernel_naming.c',
  'lane.c',
  'naming.c',
  'recorder.c',
  'services.c',
  'symbolize.c',
)
