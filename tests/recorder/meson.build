unit_sources += files('test_naming.c', 'test_window.c')
