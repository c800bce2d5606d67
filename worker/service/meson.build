worker_sources += files(
  'blocks.c',
  'chores.c',
  'command.c',
  'control.c',
  'export.c',
  'jobs.c',
  'peers.c',
  'stream_blocks.c',
  'streams.c',
  'tasks.c',
  'work.c',
  'worker.c',
)
