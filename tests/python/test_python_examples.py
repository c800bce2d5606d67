"""The manual's programs that pack tokens and train models."""

import signal
import sys
from pathlib import Path

import pytest
from clusters import ROOT, children_of, has_ended, wait_until

EXAMPLES = ROOT / "docs/examples"


def test_packing_keeps_every_token(cluster):
    (cluster.folder / "corpus.txt").write_text("héllo\n\nworld!\n" * 100)
    example = cluster.start(sys.executable, EXAMPLES / "pack_tokens.py", "*.txt", "--length", 21)
    assert example.rest() == ["1400 tokens in 67 rows: 1200 predictions, 0.5% padding"]


@pytest.mark.heavy
def test_the_classifier_learns_and_faults_change_no_bit_of_it(cluster):
    pytest.importorskip("torch")
    if not Path("/usr/share/datasets/fashion-mnist").is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")

    def train(folder, *flags):
        return cluster.train(EXAMPLES / "fashion_mnist.py", folder, *flags, ranks=2)

    *_, accuracy, weights = train("calm").rest()
    assert float(accuracy.removeprefix("test accuracy ")) >= 0.85

    cluster.dispatcher()
    workers = [cluster.worker("--memory", "16M") for _ in range(2)]
    stopped = train("stormy", "--dispatcher", cluster.address)
    stopped.lines(1)
    workers[0].crash()
    stopped.lines(2)
    ranks = children_of(stopped.pid)
    stopped.send_signal(signal.SIGTERM)
    wait_until(lambda: all(map(has_ended, ranks)))
    resumed, *_, same_accuracy, same_weights = train("stormy", "--dispatcher", cluster.address).rest()
    assert 300 <= int(resumed.removeprefix("resuming after step ")) < 900
    assert (same_accuracy, same_weights) == (accuracy, weights)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("package", "launcher", "flags", "results"),
    [
        ("lightning", [], ["--devices", 2], ["step 64: y = 3.0 x + 1.0", "step 96: y = 3.0 x + 1.0"]),
        ("transformers", [], [], ["step 126: accuracy 100%", "step 189: accuracy 100%"]),
        (
            "accelerate",
            ["-m", "accelerate.commands.launch"],
            [],
            ["epoch 1: y = 3.0 x + 1.0", "epoch 2: y = 3.0 x + 1.0"],
        ),
    ],
    ids=["lightning", "transformers", "accelerate"],
)
def test_each_trainers_example_learns_and_resumes(cluster, package, launcher, flags, results):
    pytest.importorskip(package)
    env = {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    for epochs, result in zip((2, 3), results, strict=True):
        command = *launcher, EXAMPLES / f"with_{package}.py", "run", "--epochs", epochs, *flags
        assert cluster.train(*command, env=env).rest()[-1] == result


@pytest.mark.heavy
def test_the_recommender_learns(cluster):
    pytest.importorskip("torch")
    (accuracy,) = cluster.train(EXAMPLES / "recommender.py", "log").rest()
    assert float(accuracy.removeprefix("test accuracy ")) > 0.93  # never clicking gives 0.8
