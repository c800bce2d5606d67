unit_suites += [['pipeline', files('test_pipeline.c'), [common]]]
