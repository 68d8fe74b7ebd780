sources += files('binary.c', 'sample.c', 'schedule.c', 'script.c', 'span.c')
