sources += files()

sources += files('governor.c', 'trace_pattern.c')
subdir('channel')
subdir('probes')
