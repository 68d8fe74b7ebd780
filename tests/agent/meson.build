unit_sources += files('test_budget.c', 'test_digester.c')
unit_sources += files('test_courier.c')
unit_sources += files('test_figures.c', 'test_pipeline_figures.c')
