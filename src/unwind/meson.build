architecture = host_machine.cpu_family() == 'aarch64' ? 'arm64' : host_machine.cpu_family()
sources += files(
  architecture / 'machine.c',
  'builder.c',
  'canvas.c',
  'cfi.c',
  'copy.c',
  'go.c',
  'rule.c',
  'service.c',
  'tables.c',
)
