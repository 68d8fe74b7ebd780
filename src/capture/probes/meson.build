sources += files(
  'function_names.c',
  'pairing.c',
  'probe_table.c',
  'process_reader.c',
  'registry.c',
  'source.c',
  'tallies.c',
  'thread_reader.c',
)
