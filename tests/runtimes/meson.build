unit_sources += files('planted_memory.c')
