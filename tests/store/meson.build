unit_sources += files('planted.c', 'test_chunk.c', 'test_replay.c', 'test_slices.c', 'test_writer.c')
