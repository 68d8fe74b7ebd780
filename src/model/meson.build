sources += files('binary.c', 'sample.c', 'schedule.c', 'span.c')
