# Each folder adds its files to `sources` and the libraries that it needs to `libraries`.
# A folder includes only from those before it.
source_root = include_directories('.')
sources = []
libraries = [
  dependency('glib-2.0', version: '>=2.64', include_type: 'system'),
  dependency('threads'),
  cc.find_library('m'),
]

subdir('base')
subdir('net')
subdir('model')
subdir('elf')
subdir('unwind')
subdir('symbols')
subdir('runtimes')
subdir('capture')
subdir('store')
subdir('history')
subdir('recorder')
subdir('analysis')
subdir('formats')
subdir('import')
subdir('view')
subdir('server')
subdir('agent')
subdir('doctor')

core = declare_dependency(
  link_with: static_library('sonde-core', sources,
    include_directories: source_root, dependencies: libraries),
  include_directories: source_root,
  dependencies: libraries)

subdir('cli')

# Each optional part, and whether this build has it, for sonde doctor.
features = {
  'BPF': has_bpf,
  'Capstone': capstone.found(),
  'GStreamer': gstreamer.found(),
  'the Java agent': has_java_agent,
  'libcurl': libcurl.found(),
  'the agent (libyaml and RE2)': has_agent,
  'libmicrohttpd': microhttpd.found(),
  'libpfm4': has_pfm,
  'ncurses': ncurses.found(),
}
missing_features = []
foreach name, is_built : features
  missing_features += is_built ? [] : [name]
endforeach
configure_file(output: 'build_features.h',
  configuration: {'SONDE_MISSING_FEATURES': '"' + ', '.join(missing_features) + '"'})
