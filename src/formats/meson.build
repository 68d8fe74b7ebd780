libraries += [
  dependency('jansson', include_type: 'system'),
  dependency('libprotobuf-c', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]

pprof_messages = custom_target('pprof-messages',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c', native: true),
            '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])

# The script becomes a C string. Meson reconfigures when a file that it has read changes.
script = import('fs').read('../../web/flame_graph.js')
script = script.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
configure_file(output: 'flame_graph_script.h',
  configuration: {'FLAME_GRAPH_SCRIPT': '"' + script + '"'})

sources += pprof_messages
sources += files(
  'folded.c',
  'format.c',
  'pprof.c',
  'svg.c',
)
