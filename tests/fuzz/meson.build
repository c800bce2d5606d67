# Each target replays its corpus as a test. With clang, `ninja tests/fuzz/fuzz-NAME` builds it for libFuzzer,
# which is why the parsers are compiled here again.
sources_dir = '../../worker/sources'
example_dir = '../../worker/ops/example'
rpc_dir = '../../common/rpc'
fuzz_targets = {
  'example': [
    files(example_dir / 'feature.c', example_dir / 'feature_map.c', example_dir / 'parse_example.c'),
    [declare_dependency(link_with: worker_objects), worker_deps],
  ],
  'kpl': [files(sources_dir / 'kinesis/kpl.c'), [common]],
  'npy': [files(sources_dir / 'npy_header.c', sources_dir / 'npy_items.c'), [common]],
  'snapshot': [
    files('../../common/block.c', '../../common/manifest.c', '../../worker/engine/setup.c',
      '../../worker/snapshot/chunk_file.c', '../../worker/snapshot/saved_fields.c'),
    [common, dependency('libisal')],
  ],
  'tfrecord': [
    files(sources_dir / 'offsets.c', sources_dir / 'scan_buffer.c', sources_dir / 'stranger.c',
      sources_dir / 'tfrecord_frames.c'),
    [common, dependency('libisal')],
  ],
  'wire': [
    files(rpc_dir / 'greeting.c', rpc_dir / 'inbox.c', rpc_dir / 'message.c', rpc_dir / 'parcel.c',
      '../../common/transfer/compress.c'),
    [common],
  ],
}
libfuzzer = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']

foreach name, target : fuzz_targets
  sources = [name + '.c', 'fuzz.c', target[0]]
  test('corpus-' + name, executable('replay-' + name, sources, 'replay.c', dependencies: target[1]),
    args: meson.current_source_dir() / 'corpus' / name, timeout: 300)
  if cc.get_id() == 'clang' and get_option('b_sanitize') == 'none'
    executable('fuzz-' + name, sources, dependencies: target[1], c_args: libfuzzer, link_args: libfuzzer,
      build_by_default: false)
  endif
endforeach
