libraries += dependency('libelf', include_type: 'system')
sources += files(
  'frame_index.c',
  'go_module.c',
  'go_table.c',
  'image.c',
  'target_file.c',
  'v8_builtins.c',
  'worker.c',
  'worker_channel.c',
  'worker_serve.c',
)
