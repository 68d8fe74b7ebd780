sources += files('log.c')
sources += files('cast.c', 'digester.c', 'intake.c', 'levels.c', 'namer.c', 'remarks.c', 'sums.c')
sources += files('agent.c', 'budget.c', 'data_folder.c', 'outlets.c', 'shift.c', 'usage.c')
sources += files('settings.c')
sources += files('exposition.c', 'figures_activity.c', 'figures_readings.c', 'figures_status.c')
sources += files('monitor.c', 'pipeline_figures.c', 'pyroscope_outlet.c')
sources += files('selector.c')
sources += files('clickhouse_outlet.c', 'courier.c', 'spool.c')

sources += files('settings_source.c')
sources += files('config/file_origin.c', 'config/form.c', 'config/keys.c', 'config/read.c',
  'config/spelling.c', 'config/url_origin.c', 'config/value.c')
sources += files('match/container.c', 'match/explain.c', 'match/judge.c', 'match/language.c',
  'match/rewrite.c', 'match/rules.c', 'match/subject.c', 'match/tags.c')
yaml = dependency('yaml-0.1', include_type: 'system', required: get_option('agent'))
re2 = dependency('re2', include_type: 'system', required: get_option('agent'))
has_agent = (yaml.found() and re2.found() and
  add_languages('cpp', native: false, required: get_option('agent')))
if has_agent
  libraries += [yaml, re2]
  sources += files('config/document.c', 'match/pattern.cpp')
else
  sources += files('absent.c')
endif
sources += files('store_outlet.c')
