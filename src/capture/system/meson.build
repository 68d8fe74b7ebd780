sources += files(
  'counters.c',
  'disks.c',
  'files.c',
  'interrupts.c',
  'memory.c',
  'network.c',
  'processors.c',
  'round.c',
  'sensors.c',
  'source.c',
)
