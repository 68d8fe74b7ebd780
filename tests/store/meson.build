unit_sources += files('planted.c', 'test_chunk.c', 'test_writer.c')
