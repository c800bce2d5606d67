host_module = python.extension_module('_host', 'host.c', 'stores.c', 'thrift.c', '../formats/parquet/thrift.c',
  dependencies: [common, feedline_worker, python_dep],
  build_rpath: get_option('python') ? '' : meson.project_build_root() / 'worker',
  install: get_option('python'), subdir: 'feedline/worker', install_rpath: '$ORIGIN/../lib')
