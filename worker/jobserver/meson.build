pool_sources = files(
  '../pool.c',
  'event_log.c',
  'pipe.c',
  'policy.c',
  'semaphore.c',
  'socket.c',
  'tokens.c',
)
worker_sources += pool_sources
