unit_sources += files('test_digest.c')
