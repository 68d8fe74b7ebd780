sources += files('binary.c', 'pipeline.c', 'sample.c', 'schedule.c', 'script.c', 'sink.c', 'span.c')
sources += files('metrics.c', 'series.c')
sources += files('memory.c')
