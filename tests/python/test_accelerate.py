"""A Loader through Accelerate's `prepare`."""

import importlib
import itertools

import feedline as fl
import pytest
from training import DATASETS, epochs, interleaved, on_two_ranks


def train(dataset, save_in=None, resume_from=None, **options):
    """Each batch's ids and whether an update followed it, and the weight."""
    import torch
    from accelerate import Accelerator

    accelerator, seen = Accelerator(cpu=True, gradient_accumulation_steps=3), []
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, fl.Loader(dataset, **options))
    if resume_from:
        accelerator.load_state(resume_from)
    for _ in range(loader.epoch, 2):
        for batch in loader:
            with accelerator.accumulate(model):
                accelerator.backward((model(batch["id"].float()[:, None]) - 1).square().mean())
                optimizer.step()
                optimizer.zero_grad()
            seen.append([batch["id"].tolist(), accelerator.sync_gradients])
            if save_in and accelerator.sync_gradients:
                accelerator.save_state(save_in / str(len(seen)))
    accelerator.wait_for_everyone()
    return seen, next(model.parameters()).item()


def check_resuming(dataset, folder, **options):
    whole, weight = train(dataset, folder, **options)
    steps = len(whole) // 2
    updates = [step for step, (_, updated) in enumerate(whole, 1) if updated]
    assert updates == [start + step for start in (0, steps) for step in (*range(3, steps, 3), steps)]
    for step in updates:
        assert train(dataset, None, folder / str(step), **options) == (whole[step:], weight)
    return [ids for ids, _ in whole]


@pytest.mark.heavy
@pytest.mark.parametrize("dataset", DATASETS.values(), ids=DATASETS)
def test_every_saved_state_resumes_as_the_unbroken_run(shared_cluster, open_loader, tmp_path, dataset):
    pytest.importorskip("accelerate")
    wanted = epochs(open_loader(dataset), 2)
    assert check_resuming(dataset, tmp_path, dispatcher=shared_cluster.address) == wanted


@pytest.mark.heavy
def test_training_that_was_cut_short_goes_on_and_evaluation_starts_afresh(open_loader, tmp_path):
    torch, accelerator = pytest.importorskip("torch"), pytest.importorskip("accelerate").Accelerator(cpu=True)
    training, evaluation = accelerator.prepare(*(open_loader(DATASETS["length"]) for _ in range(2)))
    list(itertools.islice(evaluation, 2))
    for _ in itertools.islice(training, 3):
        accelerator.backward(torch.zeros((), requires_grad=True))
    accelerator.save_state(tmp_path)
    unbroken = [batch["id"].tolist() for batch in evaluation]
    accelerator.load_state(tmp_path)
    assert ([batch["id"].tolist() for batch in evaluation], len(list(training))) == (unbroken, 7)


@pytest.mark.heavy
def test_uses_that_would_lose_or_repeat_data_are_refused(open_loader):
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    with pytest.raises(fl.InvalidError, match=r"feedline\.Loader\(dataset\)"):
        accelerator.prepare(DATASETS["length"])
    with pytest.raises(AttributeError, match="needs no skip_first_batches"):
        accelerator.skip_first_batches(accelerator.prepare(open_loader(DATASETS["length"])), 2)


def train_on_two_ranks(folder):
    accelerator = importlib.import_module("accelerate").Accelerator(cpu=True)
    evaluation = accelerator.prepare(fl.Loader(fl.range(17).batch(4), distributed=True))
    gathered = [accelerator.gather_for_metrics(batch)["id"].tolist() for batch in evaluation]
    assert list(itertools.chain(*gathered)) == list(range(17))
    widened, _ = train(DATASETS["none"], None, folder / "one/3", distributed=True)
    return check_resuming(DATASETS["none"], folder / "two", distributed=True), [ids for ids, _ in widened]


@pytest.mark.heavy
def test_two_ranks_and_another_number_of_ranks(cluster, shared_cluster):
    pytest.importorskip("accelerate")
    alone, _ = train(DATASETS["none"], cluster.folder / "one", dispatcher=shared_cluster.address)
    wanted = [number for ids, _ in alone for number in ids]
    whole, widened = map(interleaved, zip(*on_two_ranks(cluster, train_on_two_ranks), strict=True))
    assert (whole, widened) == (wanted, wanted[12:])


def test_no_trainer_is_imported_unasked(cluster):
    script = """
import sys
list(fl.Loader(fl.range(3), distributed=True))
print(*{"torch", "jax", "lightning", "transformers", "accelerate"}.intersection(sys.modules))
"""
    assert cluster.script(script).rest() == [""]
