worker_sources += files(
  'host.c',
  'listing.c',
  'locator.c',
  'mix.c',
  'parcel.c',
  'pinned.c',
  'plan.c',
  'product.c',
  'reader.c',
  'run.c',
  'sample.c',
  'setup.c',
)
