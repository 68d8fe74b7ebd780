sources += files('findings.c', 'launches.c', 'places.c', 'summary.c', 'trend.c')
