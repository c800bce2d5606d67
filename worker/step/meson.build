worker_sources += files(
  'columns.c',
  'listing.c',
  'meter.c',
  'run_field.c',
  'sample.c',
  'setup.c',
  'stored_bytes.c',
  'step_files.c',
)
