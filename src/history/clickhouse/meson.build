sources += files(
  'batch.c',
  'clickhouse.c',
  'fetch.c',
  'fetch_names.c',
  'fetch_others.c',
  'fetch_samples.c',
  'link.c',
  'schema.c',
)
