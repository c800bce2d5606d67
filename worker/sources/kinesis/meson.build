worker_sources += files(
  'api.c',
  'kpl.c',
  'shard_list.c',
  'shard_reader.c',
  'source.c',
)
