sources += files(
  'machine_counts.c',
  'meter.c',
  'source.c',
)
