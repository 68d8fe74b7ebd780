unit_sources += files('test_function_name.c', 'test_kernel_symbols.c', 'test_perf_map.c')
