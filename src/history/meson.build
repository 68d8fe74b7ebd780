libraries += dependency('zlib', include_type: 'system')
sources += files(
  'block.c',
  'columns.c',
  'digest_codec.c',
  'names.c',
  'rows.c',
  'rows_to_digest.c',
)
