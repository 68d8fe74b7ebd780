unit_sources += files('test_budget.c', 'test_digester.c')
unit_sources += files('test_courier.c')
unit_sources += files('test_figures.c', 'test_pipeline_figures.c')
if has_agent
  unit_sources += files('test_container.c', 'test_matcher.c', 'test_settings.c',
    'test_settings_source.c')
endif
