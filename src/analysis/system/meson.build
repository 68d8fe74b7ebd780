sources += files('findings.c', 'gpu_findings.c', 'rules.c', 'summary.c')
