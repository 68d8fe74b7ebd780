libraries += dependency('libelf', include_type: 'system')
sources += files(
  'image.c',
  'target_file.c',
  'worker.c',
  'worker_channel.c',
  'worker_serve.c',
)
