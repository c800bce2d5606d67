"""The examples that train a language model."""

import json
import random
import re
import runpy
from importlib.util import find_spec

import pytest
import tiny_tokenizers as tiny
from clusters import ROOT

EXAMPLES = ROOT / "docs/examples"
TEMPLATE = (
    "{% for message in messages %}{{ message.role }}:{{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not find_spec("transformers"), reason="needs transformers"),
]


def write_lines(path, values):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))


def losses(lines):
    return [float(line.split("loss ")[1]) for line in lines]


@tiny.needs_module
def test_pretraining_goes_on_with_other_ranks_and_weights(cluster):
    tiny.byte_level(cluster.folder / "tokenizer.json")
    for name, text in {"web": "the cat sat. " * 3, "code": "x = f(x)\n" * 9, "maths": "1+1=2 "}.items():
        write_lines(cluster.folder / name / "0.jsonl", [{"text": text}] * 2000)

    def train(ranks, *weights):
        flags = "--steps=20", "--length=64", "--eos=<end>"
        return cluster.train(EXAMPLES / "pretrain.py", cluster.folder, *flags, *weights, ranks=ranks).rest()

    lines = train(2, "web=6", "code=3", "maths=1") + train(1, "web=2", "code=3", "maths=5")
    assert [line.split(":")[0] for line in lines] == ["step 10", "step 20", "step 30", "step 40"]
    assert losses(lines)[-1] < losses(lines)[0] / 2


@pytest.fixture
def chat_tokenizer(tmp_path):
    (folder := tmp_path / "tokenizer").mkdir()
    tiny.byte_level(folder / "tokenizer.json")
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def chat(*texts):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]


def test_fine_tuning_learns_the_assistants_turns(cluster, chat_tokenizer):
    draws = random.Random(0)
    chats = [chat(str(draws.getrandbits(draws.randrange(60))), "yes", "sure?", "no") for _ in range(200)]
    write_lines(cluster.folder / "chats.jsonl", [{"messages": messages} for messages in chats])
    flags = "chats.jsonl", f"--tokenizer={chat_tokenizer}", "--length=160", "--epochs=3"
    lines = cluster.train(EXAMPLES / "fine_tune_chats.py", *flags).rest()
    assert [re.sub(", loss.*", "", line) for line in lines] == [
        f"epoch {n}: 200 chats, 1400 labels" for n in range(3)
    ]
    assert losses(lines)[-1] < 0.5  # which the user's random numbers would not allow


def test_packed_chats_have_the_loss_that_they_have_alone(tmp_path, chat_tokenizer):
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(chat_tokenizer)
    example = runpy.run_path(str(EXAMPLES / "fine_tune_chats.py"))
    chats = [chat("hello there", "hi"), chat("1+1", "22")]
    write_lines(tmp_path / "chats.jsonl", [{"messages": messages} for messages in chats])
    [row] = example["chats"]([str(tmp_path / "chats.jsonl")], tokenizer, 64).batch(1)
    assert sorted(tokenizer.decode(row["labels"][row["labels"] >= 0]).split("<end>")) == ["", "22", "hi"]

    model = example["tiny_model"](len(tokenizer))
    packed = example["loss_of"](model, {name: torch.tensor(value) for name, value in row.items()})
    encoded = (example["encode_chat"](tokenizer, messages) for messages in chats)
    alone = [model(**{name: torch.tensor([ids]) for name, ids in each.items()}).loss for each in encoded]
    assert packed.item() == pytest.approx(sum(alone).item() / 2, abs=1e-5)
