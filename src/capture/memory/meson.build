sources += files(
  'owners.c',
  'shim_reader.c',
  'shim_records.c',
  'shim_source.c',
  'sorter.c',
  'sources.c',
  'table.c',
  'waiting_stacks.c',
)
if has_bpf
  sources += files(
    'cuda.c',
    'gpu_calls.c',
    'gpu_memory.c',
    'gpu_process.c',
    'heap_calls.c',
    'kernel_source.c',
    'prober.c',
  )
else
  sources += files('absent.c')
endif
