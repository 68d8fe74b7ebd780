heap_shim_sources = transport_sources + files(
  'allocator.c',
  'extensions.c',
  'imports.c',
  'library.c',
  'malloc.c',
  'mmap.c',
  'new.c',
  'records.c',
  'sampled.c',
  'sampling.c',
  'stack_mirror.c',
)
# The shim defines malloc, of which the compiler must assume nothing. Exceptions pass through it.
heap_shim_flags = ['-fno-builtin', '-fno-plt', '-fasynchronous-unwind-tables', '-U_FILE_OFFSET_BITS']
