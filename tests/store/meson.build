unit_sources += files('planted.c', 'test_chunk.c', 'test_replay.c', 'test_slices.c', 'test_writer.c')
unit_sources += files('test_sorted_rows.c')
