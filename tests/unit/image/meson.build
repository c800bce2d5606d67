unit_suites += [['image', files('test_jpeg.c', 'test_random_box.c', 'test_resample.c', 'test_scratch.c'), [worker]]]
