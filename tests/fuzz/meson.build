# Each target replays its corpus as a test. In a build with libfuzzer.ini, it is also linked with libFuzzer.
parsers = [declare_dependency(link_with: worker_objects), worker_deps]
engine = declare_dependency(sources: 'engine.c', dependencies: parsers,
  compile_args: '-DFILES_FOLDER="@0@"'.format(meson.current_source_dir() / 'files'))

# `changes` is how many changed copies of each input the replay runs, where that must be fewer than all.
fuzz_targets = {
  'block': {'needs': common},
  'checkpoint': {'needs': client_logic, 'mutator': 'json_mutator.c', 'changes': 300},
  'example': {'needs': parsers},
  'hub_url': {'needs': parsers},
  'image': {'needs': parsers, 'changes': 200},
  'index': {'needs': engine, 'changes': 100},
  'jpeg': {'needs': parsers, 'changes': 300},
  'json': {'needs': parsers, 'changes': 20000},
  'kpl': {'needs': parsers},
  'media': {'needs': parsers, 'changes': 3000},
  'megatron': {'needs': parsers},
  'npy': {'needs': parsers},
  'pipeline': {'needs': engine, 'mutator': 'json_mutator.c', 'changes': 50},
  'snapshot': {'needs': parsers},
  'source': {'needs': engine, 'changes': 100},
  'tfrecord': {'needs': parsers},
  'thrift': {'needs': parsers, 'changes': 5000},
  'url': {'needs': common},
  'wire': {'needs': common},
}

foreach name, target : fuzz_targets
  sources = [name + '.c', 'fuzz.c']
  test('corpus-' + name, executable('replay-' + name, sources, 'replay.c', dependencies: target['needs']),
    args: [meson.current_source_dir() / 'corpus' / name, target.get('changes', 100000).to_string()], timeout: 300)
  if '-DFUZZING' in get_option('c_args')
    executable('fuzz-' + name, sources, target.get('mutator', []), dependencies: target['needs'],
      link_args: '-fsanitize=fuzzer')
  endif
endforeach
