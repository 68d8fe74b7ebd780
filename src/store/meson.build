libraries += [
  dependency('sqlite3', version: '>=3.31', include_type: 'system'),
  dependency('libzstd', include_type: 'system'),
]
sources += files(
  'changes.c',
  'chunk.c',
  'collector.c',
  'file_read.c',
  'file_write.c',
  'filter.c',
  'labels.c',
  'pair_table.c',
  'profile.c',
  'recording.c',
  'recording_load.c',
  'replay.c',
  'schema.c',
  'sql.c',
  'sql_stacks.c',
  'sql_timelines.c',
  'timeline.c',
  'writer.c',
)
