sources += files('exits.c', 'service.c')
if has_bpf
  sources += files(
    'attacher.c',
    'calls.c',
    'catalog.c',
    'events.c',
    'follower.c',
    'kernel_functions.c',
    'loader.c',
    'plan.c',
    'source.c',
    'waits.c',
    'watcher.c',
  )
else
  sources += files('absent.c')
endif
