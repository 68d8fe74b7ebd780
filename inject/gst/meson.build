gstreamer = dependency('gstreamer-1.0', version: '>=1.14', include_type: 'system',
  required: get_option('gstreamer'))
summary('GStreamer tracer', gstreamer.found())
if not gstreamer.found()
  subdir_done()
endif

# GStreamer loads all that lies in a folder of its path, so the tracer has one to itself.
tracer_folder = injected_folder / 'inject/gst'
up_to_prefix = '.'
foreach part : tracer_folder.split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach
shared_module('gstsonde',
  transport_sources + files(
    'backlog.c',
    'elements.c',
    'hooks.c',
    'message.c',
    'options.c',
    'pads.c',
    'plugin.c',
    'recorder.c',
  ),
  include_directories: inject_root,
  dependencies: [inject_libraries, gstreamer],
  gnu_symbol_visibility: 'hidden',
  c_args: [
    '-DGST_USE_UNSTABLE_API',
    '-DG_DISABLE_CAST_CHECKS',
    '-fno-plt',
    '-DSONDE_FROM_TRACER="@0@"'.format(up_to_prefix / get_option('bindir') / 'sonde'),
    # GStreamer 1.14 came with this GLib, on JetPack 4.
    '-UGLIB_VERSION_MIN_REQUIRED', '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56',
    '-UGLIB_VERSION_MAX_ALLOWED', '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56',
  ],
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  install: true,
  install_dir: tracer_folder)
install_symlink('libgstsonde.so',
  pointing_to: '../sonde/inject/gst/libgstsonde.so',
  install_dir: get_option('libdir') / 'gstreamer-1.0')
