worker_sources += files('field_spec.c', 'json_tensor.c', 'number.c')
