unit_sources += files('test_distribution.c', 'test_event_rates.c', 'test_report.c', 'test_span_statistics.c',
  'test_suggestion.c')
unit_sources += files('test_why.c')
unit_sources += files('test_system_findings.c')
unit_sources += files('test_memory.c')
unit_sources += files('test_pipeline.c')
unit_sources += files('test_significance.c')
