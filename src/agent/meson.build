sources += files('log.c')
sources += files('settings.c')
