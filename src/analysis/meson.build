sources += files(
  'call_tree.c',
  'findings.c',
  'functions.c',
  'hotspots.c',
  'quality.c',
  'report.c',
  'tasks.c',
)
