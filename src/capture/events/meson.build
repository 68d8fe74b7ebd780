sources += files(
  'counters.c',
  'folder.c',
  'generic.c',
  'ipc.c',
  'parse.c',
  'pmu.c',
  'sampler.c',
  'spec.c',
  'stream.c',
  'tracepoint.c',
)
# A static program cannot load the library.
has_pfm = cc.has_header('perfmon/pfmlib.h', required: get_option('pfm').disable_auto_if(get_option('static')))
sources += files(has_pfm ? 'vendor.c' : 'vendor_absent.c')
