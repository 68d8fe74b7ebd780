libraries += [
  dependency('jansson', include_type: 'system'),
  dependency('libprotobuf-c', include_type: 'system'),
  dependency('zlib', include_type: 'system'),
]

protoc = find_program('protoc-c', native: true)
foreach name : ['perfetto', 'pprof', 'pyroscope']
  sources += custom_target(name + '-messages',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])
endforeach

# The script becomes a C string. Meson reconfigures when a file that it has read changes.
script = import('fs').read('../../web/flame_graph.js')
script = script.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
configure_file(output: 'flame_graph_script.h',
  configuration: {'FLAME_GRAPH_SCRIPT': '"' + script + '"'})

sources += files(
  'csv.c',
  'dot.c',
  'folded.c',
  'format.c',
  'perfetto.c',
  'perfetto_events.c',
  'perfetto_pipeline.c',
  'perfetto_memory.c',
  'perfetto_probes.c',
  'perfetto_readings.c',
  'perfetto_samples.c',
  'perfetto_schedule.c',
  'pprof.c',
  'pprof_writer.c',
  'pyroscope.c',
  'svg.c',
)
