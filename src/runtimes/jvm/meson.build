sources += files(
  'blob.c',
  'code_cache.c',
  'hotspot.c',
  'instructions.c',
  'interpreted.c',
  'jvm.c',
  'method.c',
  'method_table.c',
  'scopes.c',
  'service.c',
  'steps.c',
)
