sources += files('attachment.c', 'finder.c', 'ring_reader.c', 'thread_ticket.c', 'tick_clock.c')
