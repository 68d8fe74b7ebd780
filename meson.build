project('sonde', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'])

cc = meson.get_compiler('c')
# Under the prefix: the libraries that sonde loads into targets, and that nothing links with.
injected_folder = get_option('libdir') / 'sonde'
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-DSONDE_INJECTED_FOLDER="@0@"'.format(injected_folder),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_64',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_64',
  '-Wshadow', '-Wmissing-prototypes', '-Wvla',
  language: 'c')

subdir('inject')
subdir('inject/gst')
subdir('inject/jvm')
if has_java_agent
  # Its signal handler stays installed, so it is never unloaded.
  shared_module('sonde-java', java_agent_sources,
    include_directories: inject_root,
    dependencies: inject_libraries,
    gnu_symbol_visibility: 'hidden',
    c_args: java_agent_flags,
    link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
    install: true,
    install_dir: injected_folder)
endif
subdir('inject/heap')
shared_module('sonde-heap', heap_shim_sources,
  include_directories: inject_root,
  dependencies: inject_libraries,
  gnu_symbol_visibility: 'hidden',
  c_args: heap_shim_flags,
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  install: true,
  install_dir: injected_folder)
# Declared here, so that it is build/libsonde.so. Threads' destructors point into it: no unloading.
libsonde = shared_library('sonde', probe_sources,
  include_directories: inject_root,
  dependencies: inject_libraries,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  version: '1.0.0',
  install: true)
import('pkgconfig').generate(libsonde, name: 'sonde', description: 'Probes for the Sonde profiler')
meson.override_dependency('sonde',
  declare_dependency(link_with: libsonde, include_directories: 'include'))
if get_option('libraries_only')
  subdir_done()
endif

subdir('src')
sonde_link_args = []
if get_option('static')
  cli_sources += files('packaging/static_libc.c')
  sonde_link_args = ['-static', '-Wl,--wrap=dlopen']
endif
sonde = executable('sonde', cli_sources,
  dependencies: [core, ncurses], link_args: sonde_link_args, install: true)
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
