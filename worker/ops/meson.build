worker_sources += files(
  'cast.c',
  'field_spec.c',
  'filter.c',
  'group_by_length.c',
  'json_tensor.c',
  'length.c',
  'number.c',
  'pack.c',
  'rename.c',
  'select.c',
)
