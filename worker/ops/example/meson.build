worker_sources += files(
  'decode_npy.c',
  'feature.c',
  'feature_map.c',
  'parse_example.c',
)
