sources += files(
  'calls.c',
  'graph.c',
  'lane.c',
  'lineage.c',
  'loads.c',
  'messages.c',
  'queues.c',
  'reader.c',
  'rows.c',
  'source.c',
)
