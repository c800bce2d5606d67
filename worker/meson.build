worker_sources = files('builtins.c')
worker_deps = [common]
subdir('engine')
subdir('jobserver')
subdir('ops')
subdir('ops/example')
subdir('ops/image')
subdir('sources')
subdir('sources/text')
subdir('storage')

worker_objects = static_library('worker', worker_sources, dependencies: worker_deps, pic: true)
worker = declare_dependency(link_whole: worker_objects, dependencies: worker_deps)

install_headers('include/feedline/worker.h', install_dir: include_dir)
