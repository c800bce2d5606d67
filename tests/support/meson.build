executable('run_pipeline', 'run_pipeline.c', dependencies: worker)
