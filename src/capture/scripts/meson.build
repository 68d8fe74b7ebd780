sources += files('inspector.c', 'interpreters.c', 'merge.c', 'names.c')
