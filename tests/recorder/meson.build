unit_sources += files('test_naming.c')
