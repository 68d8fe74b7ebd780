sources += files('check.c', 'gpu.c', 'installation.c', 'kernel.c')
