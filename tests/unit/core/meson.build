unit_suites += [
  ['io', files('test_io.c'), [common]],
  ['host', files('test_host.c'), [common]],
  ['order', files('test_order.c'), [common]],
  ['optional-library', files('test_optional_library.c'), [common]],
  ['reading', files('test_checkpoint.c', 'test_deal.c'), [client_logic]],
  ['dispatcher', files('callers.c', 'test_client_calls.c', 'test_service.c', 'test_worker_calls.c'), [dispatcher]],
  ['cache-space', files('test_cache_space.c'), [worker]],
  ['peer-ring', files('test_peer_ring.c'), [worker]],
  ['reservations', files('test_reservations.c'), [worker]],
  ['loader', files('test_loader.c'), [dispatcher, feedline, feedline_worker]],
]
