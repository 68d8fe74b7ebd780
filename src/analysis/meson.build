sources += files(
  'call_tree.c',
  'distribution.c',
  'findings.c',
  'functions.c',
  'hotspots.c',
  'probe_values.c',
  'off_cpu.c',
  'jitter.c',
  'quality.c',
  'report.c',
  'span_findings.c',
  'span_statistics.c',
  'suggestion.c',
  'tasks.c',
  'thread_summary.c',
)
subdir('why')
