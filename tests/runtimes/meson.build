unit_sources += files('planted_memory.c')
unit_sources += files('test_placement.c', 'test_python.c')
unit_sources += files('test_jvm.c')
unit_sources += files('test_loops.c', 'test_lua.c', 'test_luajit.c', 'test_php.c')
