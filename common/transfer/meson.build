common_sources += files(
  'compress.c',
  'loan.c',
  'local.c',
  'mailbox.c',
  'port.c',
  'shm_client.c',
  'shm_server.c',
  'tcp.c',
  'transfer.c',
)
common_sources += files('../buffer.c', '../registry.c')
common_deps += [cc.find_library('dl'), dependency('libzstd')]
