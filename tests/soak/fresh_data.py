"""Small datasets that no cluster has seen. Each function writes one for a visit, and gives its pipeline."""

import gzip
import io

import tiny_tokenizers as tiny
from clusters import counting, pipeline
from PIL import Image
from stored import tar_of


def shuffle(visit):
    return {"op": "shuffle"} | visit.chance.choice([{}, {"shards": 2}])


def numbers(visit):
    stop = visit.chance.randrange(200, 400)
    return counting(stop, "shuffle", {"op": "filter", "field": "id", "min": visit.chance.randrange(100)})


def text(visit):
    return "".join(f"{visit.chance.randbytes(400).hex()}\n" for _ in range(60)).encode()


def compressed_lines(visit):
    for number in range(4):
        (visit.folder / f"{number}.txt.gz").write_bytes(gzip.compress(text(visit), 1))
    return pipeline({"type": "lines", "files": ["*.txt.gz"]}, shuffle(visit))


def remote_lines(visit):
    prefix = f"soak/{visit.chance.getrandbits(64)}"
    for number in range(4):
        visit.upload(f"{prefix}/{number}.txt", text(visit))
    return pipeline({"type": "lines", "files": [f"s3://{prefix}/*.txt"]}, shuffle(visit))


def tokens(visit):
    (visit.folder / "tokens.bin").write_bytes(visit.chance.randbytes(2**21))
    return pipeline({"type": "tokens", "files": ["tokens.bin"], "dtype": "int32", "length": 2048}, "shuffle")


def photo(visit):
    noise = Image.frombytes("RGB", (32, 24), visit.chance.randbytes(32 * 24 * 3))
    noise.save(saved := io.BytesIO(), visit.chance.choice(["JPEG", "PNG"]))
    return saved.getvalue()


def photos(visit):
    for shard in range(3):
        members = {f"{shard}-{number}.image": photo(visit) for number in range(20)}
        (visit.folder / f"{shard}.tar.gz").write_bytes(gzip.compress(tar_of(members), 1))
    decode = {"op": "decode_image", "field": "image"}
    crop = {"op": "random_resized_crop", "field": "image", "size": 48}
    return pipeline({"type": "tar", "files": ["*.tar.gz"]}, shuffle(visit), decode, crop)


def language(visit):
    """Each has a tokenizer of its own, which a worker must not keep for ever."""
    tiny.byte_level(visit.folder / "tokenizer.json", merges=[f"a {visit.chance.choice('bcdef')}"])
    steps = [{"op": "shuffle"}, {"op": "tokenize", "field": "text", "tokenizer": "tokenizer.json"}]
    parts = []
    for name in "web", "code":
        (visit.folder / f"{name}.txt").write_bytes(text(visit))
        source = {"type": "lines", "files": f"{name}.txt"}
        parts.append({"name": name, "weight": visit.chance.randint(1, 3), "source": source, "ops": steps})
    pack = {"op": "pack", "field": "text", "length": 512, "shuffle": True, "window": 20}
    return pipeline({"type": "mix", "datasets": parts, "samples": 100, "by": "text"}, pack)


DATASETS = numbers, compressed_lines, remote_lines, tokens, photos, *[language] * tiny.HAS_MODULE
