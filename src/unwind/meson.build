architecture = host_machine.cpu_family() == 'aarch64' ? 'arm64' : host_machine.cpu_family()

# What builds tables only reads machine code, so the tests compile it for both machines.
table_sources = files(
  'builder.c',
  'canvas.c',
  'cfi.c',
  'flow.c',
  'gap.c',
  'go.c',
  'layout.c',
  'rule.c',
  'service.c',
  'tables.c',
  'walk.c',
)
machine_sources = {
  'arm64': files('arm64/instruction.c', 'arm64/machine.c'),
  'x86_64': files('x86_64/encoding.c', 'x86_64/instruction.c', 'x86_64/machine.c'),
}
sources += table_sources + machine_sources[architecture]
sources += files(architecture / 'address_mask.c', 'copy.c')
