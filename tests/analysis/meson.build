unit_sources += files('test_report.c')
