worker_sources += files(
  'offsets.c',
  'range.c',
)
