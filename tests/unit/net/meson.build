unit_suites += [
  ['rpc', files('rig.c', 'test_rpc.c'), [common]],
]
