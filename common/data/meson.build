common_sources += files(
  'block.c',
  'buffer.c',
  'digest.c',
  'manifest.c',
  'message.c',
  'pages.c',
  'runs.c',
  'tensor.c',
)
common_deps += dependency('msgpack-c', 'msgpack')
