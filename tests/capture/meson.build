unit_sources += files(
  'test_governor.c',
  'test_thread_reader.c',
  'test_tick_clock.c',
  'test_trace_pattern.c',
)
