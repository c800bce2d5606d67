unit_suites += [
  ['rpc', files('rig.c', 'test_rpc.c'), [common]],
  ['transfers', files('rig.c', 'route.c', 'test_conformance.c', 'test_transfers.c'), [common]],
]
