worker_sources += files(
  'blocks.c',
  'chores.c',
  'command.c',
  'control.c',
  'export.c',
  'jobs.c',
  'peers.c',
  'tasks.c',
  'work.c',
  'worker.c',
)
