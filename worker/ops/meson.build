worker_sources += files(
  'cast.c',
  'field_spec.c',
  'filter.c',
  'group_by_length.c',
  'json_record.c',
  'json_tensor.c',
  'length.c',
  'number.c',
  'pack.c',
  'parse_json.c',
  'rename.c',
  'select.c',
)
