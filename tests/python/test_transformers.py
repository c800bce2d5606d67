"""feedline.transformers.Trainer, and the stock one."""

import itertools

import feedline as fl
import pytest
from training import DATASETS, epochs, interleaved, on_two_ranks

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]

each_dataset = pytest.mark.parametrize("dataset", DATASETS.values(), ids=DATASETS)


@pytest.fixture(autouse=True)
def _shared_dispatcher(plain_environment, monkeypatch, shared_cluster):
    pytest.importorskip("transformers")
    monkeypatch.setenv("FEEDLINE_DISPATCHER", shared_cluster.address)


def make_model():
    import torch

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

        def forward(self, id, labels=None):
            if not self.training:
                return {"loss": id.float().mean(), "logits": id[:, None].repeat(1, 2)}
            self.seen.append(id.tolist())
            return {"loss": (self.weight - id.float().mean() * torch.rand(())) ** 2}

    return Model()


def make_trainer(folder, dataset=None, kind=None, others=(), **settings):
    from feedline.transformers import Trainer
    from transformers import TrainingArguments

    quiet = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "seed": 0, "save_strategy": "no"}
    arguments = TrainingArguments(str(folder), learning_rate=0.1, **quiet | settings)
    return (kind or Trainer)(make_model(), arguments, train_dataset=dataset, **dict(others))


def train(folder, dataset, checkpoint=None, **settings):
    trainer = make_trainer(folder, dataset, **settings)
    trainer.train(checkpoint and str(folder / f"checkpoint-{checkpoint}"))
    return trainer.model


def labelled(count):
    return fl.range(count).map(lambda sample: {**sample, "label": sample["id"] * 2, "unused": "text"})


@each_dataset
def test_every_checkpoint_resumes_as_the_unbroken_run(open_loader, tmp_path, dataset):
    settings = {"max_steps": 10, "gradient_accumulation_steps": 3}
    evaluation = {"eval_strategy": "steps", "eval_steps": 3, "others": {"eval_dataset": labelled(5).batch(2)}}
    whole = train(tmp_path, dataset, save_strategy="steps", save_steps=1, **settings, **evaluation)
    assert whole.seen == epochs(open_loader(dataset), 3)[:26]
    for step, trained in enumerate([3, 6, 9, 10, 13, 16, 19, 20, 23, 26], 1):
        rest = train(tmp_path, dataset, step, **settings, **evaluation)
        assert (rest.seen, rest.weight) == (whole.seen[trained:], whole.weight), step

    train(tmp_path / "epochs", dataset, save_strategy="epoch", **settings)
    assert train(tmp_path / "epochs", dataset, 4, **settings).seen == whole.seen[10:]
    assert train(tmp_path, dataset, 2, ignore_data_skip=True, **settings).seen == whole.seen[6:]


def test_a_checkpoint_of_other_data_is_refused_unless_the_data_may_start_afresh(open_loader, tmp_path):
    train(tmp_path, DATASETS["none"], max_steps=2, save_strategy="steps")
    with pytest.raises(fl.MismatchError, match="ignore_data_skip"):
        train(tmp_path, DATASETS["length"], 2, max_steps=3)
    rest = train(tmp_path, DATASETS["length"], 2, max_steps=3, ignore_data_skip=True)
    assert rest.seen == epochs(open_loader(DATASETS["length"]), 1)[:1]


def test_a_data_collator_gets_the_samples_and_draws_alike_after_a_resume(tmp_path):
    import torch

    def collate(samples):
        assert [set(sample) for sample in samples] == [{"id", "label"}] * 2
        return {"id": torch.stack([sample["id"] for sample in samples]) + 100 * torch.randint(1, 1000, ())}

    settings = {"max_steps": 5, "others": {"data_collator": collate}}
    whole = train(tmp_path, labelled(6).batch(2), save_strategy="steps", save_steps=2, **settings)
    assert [ids[0] % 100 for ids in whole.seen] == [0, 2, 4, 0, 2] and min(whole.seen)[0] >= 100
    assert train(tmp_path, labelled(6).batch(2), 2, **settings).seen == whole.seen[2:]


def check_evaluation(folder):
    def list_them(result, compute_result=True):
        return {"labels": result.label_ids.tolist()}

    trainer = make_trainer(folder, others={"compute_metrics": list_them})
    for count, size in (11, 4), (9, 4), (5, 1), (1, 8), (19, 8):
        for dataset in labelled(count), labelled(count + 2).filter("id", max=count - 1):
            result = trainer.predict(dataset.batch(size))
            assert result.predictions[:, 0].tolist() == list(range(count))
            assert result.metrics["test_labels"] == list(range(0, 2 * count, 2))
            assert result.metrics["test_loss"] == pytest.approx((count - 1) / 2)


def test_evaluation_weighs_every_sample_once(tmp_path):
    check_evaluation(tmp_path)


def make_wrapper(loader):
    import torch

    class Wrapper(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield from loader

    return Wrapper()


def test_uses_that_would_lose_or_repeat_data_name_the_right_way(open_loader, tmp_path):
    from transformers import Trainer

    right_way, dataset = r"feedline\.transformers\.Trainer", DATASETS["length"]
    for wrong in dataset, open_loader(dataset), make_wrapper(open_loader(dataset, rank=0, world_size=2)):
        with pytest.raises(fl.InvalidError, match=right_way):
            train(tmp_path, wrong, kind=Trainer, max_steps=1)
    train(tmp_path, dataset, max_steps=1, save_strategy="steps")
    with pytest.raises(fl.InvalidError, match=right_way):
        train(tmp_path, make_wrapper(open_loader(dataset)), 1, kind=Trainer, max_steps=2)
    with pytest.raises(fl.InvalidError, match="loader_options"):
        make_trainer(tmp_path, open_loader(dataset))
    with pytest.raises(fl.InvalidError, match="batch"):
        make_trainer(tmp_path, fl.range(3))


def limit(name, steps):
    return {"num_train_epochs": 3} if name == "length" else {"max_steps": steps}


def train_on_two_ranks(folder):
    check_evaluation(folder)
    results = {}
    for name, dataset in DATASETS.items():
        whole = train(folder / f"two-{name}", dataset, save_strategy="steps", save_steps=1, **limit(name, 15))
        for step in 4, 5, 7:
            assert train(folder / f"two-{name}", dataset, step, **limit(name, 15)).seen == whole.seen[step:]
        results[name] = whole.seen, train(folder / f"one-{name}", dataset, 17, **limit(name, 24)).seen
    return results


def test_two_ranks_and_another_number_of_ranks(cluster, open_loader):
    for name, dataset in DATASETS.items():
        train(
            cluster.folder / f"one-{name}", dataset, save_strategy="steps", save_steps=17, **limit(name, 30)
        )
    ranks = on_two_ranks(cluster, train_on_two_ranks)
    for name, dataset in DATASETS.items():
        wanted = list(itertools.chain(*epochs(open_loader(dataset), 3)))
        whole, widened = map(interleaved, zip(*(rank[name] for rank in ranks), strict=True))
        assert (whole, widened) == (wanted, wanted[37 + 28 :])
        narrowed = train(cluster.folder / f"two-{name}", dataset, 7, **limit(name, 23))
        assert list(itertools.chain(*narrowed.seen)) == wanted[37 + 16 :]
