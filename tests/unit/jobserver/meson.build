unit_suites += [['jobserver', [files('test_pool.c'), pool_sources], [common]]]
