executable('run_pipeline', 'run_pipeline.c', dependencies: worker)
shared_module('trouble', 'trouble.c', include_directories: includes, name_prefix: '')
