worker_sources += files('decode_npy.c')
