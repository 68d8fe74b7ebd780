# What runs inside a profiled process. It needs libc alone, and of src/ only wire/.
inject_root = include_directories('.', '../include', '../src')
transport_sources = files('transport/channel.c', 'transport/ring.c')
probe_sources = transport_sources + files(
  'probe/catalog.c',
  'probe/functions.c',
  'probe/hooks.c',
  'probe/library.c',
  'probe/spans.c',
  'probe/thread_state.c',
  'probe/values.c',
)
inject_libraries = [dependency('threads'), cc.find_library('dl')]

install_headers('../include/sonde.h')
