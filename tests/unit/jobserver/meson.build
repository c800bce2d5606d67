unit_suites += [['jobserver',
  [files('test_policy.c', 'test_pool.c', 'test_protocols.c', '../../../client/cli/jobserver_host.c'), pool_sources],
  [common]]]
