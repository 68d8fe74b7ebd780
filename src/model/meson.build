sources += files('binary.c', 'sample.c', 'span.c')
