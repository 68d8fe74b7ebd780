unit_sources += files('test_target_file.c', 'test_worker.c')
