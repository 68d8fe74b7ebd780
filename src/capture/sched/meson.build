sources += files('actors.c', 'census.c', 'own_frames.c', 'source.c', 'track.c', 'tracker.c')
