if run_command('grep', '-q', '[.]c', '../../worker/storage/meson.build', check: false).returncode() == 0
  executable('run_pipeline', 'run_pipeline.c', dependencies: worker)
endif
