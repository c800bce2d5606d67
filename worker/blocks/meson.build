worker_sources += files(
  'block_service.c',
  'held_blocks.c',
  'incoming_fetch.c',
  'sent_rows.c',
  'stream_blocks.c',
  'stream_page.c',
  'streams.c',
  'tasks.c',
)
