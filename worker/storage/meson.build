worker_sources += files(
  'allow.c',
  'cache.c',
  'cache_space.c',
  'file.c',
  'list.c',
  'local.c',
  'pattern.c',
  'peers.c',
  'retry.c',
  'shard.c',
  'storage.c',
  'table.c',
  'unpack.c',
  'unpacked.c',
  'walk.c',
)
worker_deps += [dependency('libarchive'), dependency('libisal'), dependency('zlib')]
