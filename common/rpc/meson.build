common_sources += files('loop.c', 'message.c')
common_deps += dependency('msgpack-c', 'msgpack')
