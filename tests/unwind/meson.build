unit_sources += files('test_cfi.c', 'test_flow.c', 'test_step.c')

foreach machine, macro : {'arm64': '__TARGET_ARCH_arm64', 'x86_64': '__TARGET_ARCH_x86'}
  executable('print-tables-' + machine, 'print_tables.c', table_sources, machine_sources[machine],
    c_args: '-D' + macro, dependencies: core)
endforeach
executable('print-lengths', 'print_lengths.c', '../../src/unwind/x86_64/encoding.c',
  include_directories: source_root)
