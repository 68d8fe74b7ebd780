sources += files(
  'attach.c',
  'cover.c',
  'jvms.c',
  'loader.c',
  'messages.c',
  'options.c',
  'reader.c',
  'samples.c',
  'source.c',
)
