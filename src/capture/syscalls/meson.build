sources += has_bpf ? files('file_name.c', 'source.c', 'traits.c') : files('absent.c')
