configure_file(output: 'corpus_folder.h',
  configuration: {'CORPUS_FOLDER': '"' + meson.current_source_dir() / 'corpus' + '"'})
unit_sources += files('fuzz.c', 'replay.c', 'test_series_limit.c')
unit_sources += files('chunk.c', 'import.c', 'pipeline.c', 'probes.c', 'unwind.c')
if has_agent
  unit_sources += files('config.c')
endif
