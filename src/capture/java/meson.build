sources += files(
  '../../runtimes/jvm/method.c',
  'attach.c',
  'cover.c',
  'loader.c',
  'messages.c',
  'options.c',
  'reader.c',
  'samples.c',
  'source.c',
)
