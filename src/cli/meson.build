cli_sources = files(
  'command.c',
  'export.c',
  'json.c',
  'main.c',
  'page.c',
  'reader.c',
  'report.c',
  'report_capture.c',
  'report_functions.c',
  'report_paths.c',
  'report_tasks.c',
  'symbolize.c',
)
