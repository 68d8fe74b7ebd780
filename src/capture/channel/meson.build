sources += files(
  'attachment.c',
  'finder.c',
  'listener.c',
  'ring_reader.c',
  'thread_ticket.c',
  'tick_clock.c',
)
