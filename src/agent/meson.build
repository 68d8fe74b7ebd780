sources += files('log.c')
sources += files('settings.c')
sources += files('exposition.c', 'figures_activity.c', 'figures_readings.c', 'figures_status.c')
sources += files('monitor.c')
