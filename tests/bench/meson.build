executable('crowd-bench', 'crowd/main.c', 'crowd/blocks.c', 'crowd/clients.c', 'crowd/workers.c',
  dependencies: common)
