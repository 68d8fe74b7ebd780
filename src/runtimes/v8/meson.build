sources += files('binary.c', 'code.c', 'function.c', 'maglev.c', 'positions.c', 'runtime.c', 'strings.c')
