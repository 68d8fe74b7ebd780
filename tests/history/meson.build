unit_sources += files('test_digest_codec.c', 'test_reading_sum.c')
