sources += files(
  'cpu.c',
  'findings.c',
  'pace.c',
  'pipeline.c',
  'tally.c',
  'times.c',
  'verdict.c',
)
