unit_sources += files('planted_memory.c')
unit_sources += files('test_placement.c', 'test_python.c')
unit_sources += files('test_jvm.c')
