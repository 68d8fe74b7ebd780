libraries += [
  dependency('libdw', include_type: 'system'),
  dependency('liblzma', include_type: 'system'),
  cc.find_library('iberty'),
  cc.find_library('dl'),
]
sources += files(
  'client.c',
  'debug_files.c',
  'debuginfod.c',
  'dwarf_sources.c',
  'dwarf_unit.c',
  'function_name.c',
  'kernel_symbols.c',
  'mini_debug.c',
  'perf_map.c',
  'plt.c',
  'resolver.c',
  'service.c',
  'service_cache.c',
  'symbol_table.c',
)

capstone = dependency('capstone', include_type: 'system', required: get_option('capstone'))
summary('disassembly', capstone.found())
if capstone.found()
  # Only a static build links it; the others load it when it is needed.
  libraries += (get_option('static')
    ? declare_dependency(dependencies: capstone, compile_args: '-DSONDE_LINKS_CAPSTONE')
    : capstone.partial_dependency(compile_args: true, includes: true))
  sources += files('disassembly.c')
  if architecture != 'x86_64'
    sources += files('../unwind/x86_64/encoding.c')
  endif
else
  sources += files('disassembly_absent.c')
endif
