unit_sources += files(
  'test_address_space.c',
  'test_event_names.c',
  'test_governor.c',
  'test_machine_counts.c',
  'test_memory_table.c',
  'test_perf_ring.c',
  'test_roster.c',
  'test_sequencer.c',
  'test_thread_reader.c',
  'test_tick_clock.c',
  'test_trace_pattern.c',
)
unit_sources += files('system_tree.c', 'test_system_gpus.c', 'test_system_machine.c',
  'test_system_tasks.c')
unit_sources += files('test_pipeline_calls.c')
