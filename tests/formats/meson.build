unit_sources += files('test_perfetto.c')
