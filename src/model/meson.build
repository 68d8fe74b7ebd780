sources += files('binary.c', 'sample.c', 'schedule.c', 'script.c', 'sink.c', 'span.c')
