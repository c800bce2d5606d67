"""Every local source, on a cluster."""

import numpy as np
from clusters import pipeline
from stored import tar_of
from tensorflow_files import tfrecord

NUMBER = {"n": {"dtype": "int64"}}


def write_sources(folder):
    """Each has 40 different records."""
    for name, numbers in ("a", range(15)), ("b", range(15, 40)):
        (folder / f"{name}.csv").write_text("".join(f"{n}\n" for n in ["n", *numbers]))
        (folder / f"{name}.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in numbers))
        (folder / f"{name}.tfrecord").write_bytes(tfrecord(*(b"%d" % n for n in numbers)))
        np.uint16(numbers).tofile(folder / f"{name}.bin")
        (folder / "images" / name).mkdir(parents=True)
        for n in numbers:
            (folder / "images" / name / f"{n}.png").write_text(str(n))
        (folder / f"{name}.tar").write_bytes(tar_of({f"{n}.txt": b"" for n in numbers}))
    np.save(folder / "n.npy", np.arange(40))
    halves = [{"weight": 1, "source": {"type": "range", "start": n, "stop": n + 20}} for n in (0, 20)]
    return [
        {"type": "csv", "files": "*.csv"},
        {"type": "jsonl", "files": "*.jsonl", "fields": NUMBER},
        {"type": "lines", "files": "*.jsonl"},
        {"type": "tfrecord", "files": "*.tfrecord"},
        {"type": "tar", "files": "*.tar"},
        {"type": "tokens", "files": "*.bin", "dtype": "uint16", "length": 1},
        {"type": "npy", "fields": {f"n{i}": "n.npy" for i in range(9)}},
        {"type": "files", "files": "images/**/*.png"},
        {"type": "image_folder", "root": "images"},
        {"type": "mix", "datasets": halves, "samples": 40},
    ]


def test_every_source_shuffles_exactly_and_resumes(cluster):
    cluster.up("--workers", 2)
    for source in write_sources(cluster.folder):
        shuffled, resuming = pipeline(source, "shuffle"), ("--checkpoint", f"{source['type']}.checkpoint")
        in_order, whole = cluster.digests(pipeline(source)), cluster.digests(shuffled)
        assert len(set(in_order)) == 40, source
        assert sorted(whole) == sorted(in_order), source
        assert whole != in_order, source
        first = cluster.digests(shuffled, *resuming, "--take", 17)
        assert first + cluster.digests(shuffled, *resuming) == whole, source
