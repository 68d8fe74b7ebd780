sources += files(
  'cpu.c',
  'findings.c',
  'pace.c',
  'pipeline.c',
  'silence.c',
  'tally.c',
  'times.c',
  'verdict.c',
)
