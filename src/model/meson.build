sources += files('binary.c', 'sample.c')
