sources += files(
  'assertion.c',
  'diff.c',
  'diff_tree.c',
  'figures.c',
  'run.c',
  'settings.c',
  'significance.c',
)
