sources += files(
  'folded.c',
  'gst_parts.c',
  'gstreamer.c',
  'import.c',
  'importer.c',
  'input.c',
  'perf.c',
  'pprof.c',
  'rows.c',
  'stacks.c',
  'tegrastats.c',
  'vmstat.c',
)
