worker_sources += files(
  'files.c',
  'image_folder.c',
  'npy.c',
  'npy_file.c',
  'npy_header.c',
  'npy_items.c',
  'offsets.c',
  'range.c',
  'scan_buffer.c',
  'tar.c',
  'tar_index.c',
  'tar_members.c',
  'tfrecord.c',
  'tfrecord_frames.c',
  'tokens.c',
  'whole_file.c',
)
worker_deps += [dependency('libarchive'), dependency('libisal')]
