sources += files('binary.c', 'code.c', 'function.c', 'positions.c', 'runtime.c', 'strings.c')
