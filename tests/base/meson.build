unit_sources += files('test_cursor.c', 'test_text.c', 'test_units.c')
unit_sources += files('test_secrets.c')
