"""A plain Loader in Lightning."""

import importlib
import itertools

import feedline as fl
import pytest
from training import DATASETS, epochs, interleaved, on_two_ranks

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]

SMALL = {
    "length": fl.range(19).shuffle().batch(4),
    "no length": fl.range(19).shuffle().filter("id", min=0).batch(4),
}
VALIDATION = fl.range(11).shuffle().batch(3)
each_dataset = pytest.mark.parametrize("dataset", SMALL.values(), ids=SMALL)
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}


@pytest.fixture
def lightning():
    return pytest.importorskip("lightning.pytorch")


def make_model(lightning, estimates=False):
    import torch

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))
            self.seen, self.validations, self.fail_at = [], [], None

        def training_step(self, batch, number):
            assert len(self.seen) != self.fail_at
            batches = batch if isinstance(batch, list) else [batch]
            self.seen.append([self.current_epoch, number, [it for b in batches for it in b["id"].tolist()]])
            return (self.weight - batches[0]["id"].float().mean()) ** 2

        def on_validation_start(self):
            self.validations.append([])

        def validation_step(self, batch):
            self.validations[-1].append(batch["id"].tolist())

        def on_validation_end(self):
            if self.trainer.sanity_checking:
                self.validations.pop()

        def configure_optimizers(self):
            assert not estimates or self.trainer.estimated_stepping_batches
            return torch.optim.SGD(self.parameters(), 0.1)

    return Model()


def make_saver(lightning, folder):
    """Saves wherever a checkpoint can be, and notes how many batches had been trained on."""

    class Saver(lightning.Callback):
        def __init__(self):
            self.saved = []

        def save(self, trainer, model, *_):
            if not trainer.sanity_checking:
                self.saved.append((folder / f"{len(self.saved)}.ckpt", len(model.seen)))
                trainer.save_checkpoint(self.saved[-1][0])

        on_train_batch_end = on_validation_end = on_train_epoch_start = on_train_epoch_end = save
        on_train_end = on_exception = save

    return Saver()


def fit(lightning, loaders, folder=None, checkpoint=None, model=None, **settings):
    model, savers = model or make_model(lightning), [make_saver(lightning, folder)] if folder else []
    settings = QUIET | {"max_epochs": 3, "enable_checkpointing": False} | settings
    model.saved = savers and savers[0].saved
    lightning.Trainer(callbacks=savers, **settings).fit(model, *loaders, ckpt_path=checkpoint)
    return model


def batches(model):
    return [ids for _, _, ids in model.seen]


@each_dataset
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_steps": 9, "max_epochs": -1, "accumulate_grad_batches": 2, "val_check_interval": 2}],
    ids=["epochs", "steps"],
)
def test_every_checkpoint_resumes_as_the_unbroken_run(lightning, open_loader, tmp_path, dataset, settings):
    def loaders():
        return [open_loader(it, output="torch") for it in (dataset, VALIDATION)]

    whole = fit(lightning, loaders(), tmp_path, **settings)
    assert batches(whole) == epochs(open_loader(dataset))
    validation = epochs(open_loader(VALIDATION), 1)
    assert whole.validations == [validation] * (6 if settings else 3)
    for checkpoint, trained in whole.saved:
        rest = fit(lightning, loaders(), checkpoint=checkpoint, **settings)
        assert rest.seen == whole.seen[trained:], checkpoint
        assert all(seen == validation for seen in rest.validations), checkpoint
        if not settings:
            assert rest.weight == whole.weight


@each_dataset
def test_a_run_that_is_stopped_again_and_again_loses_nothing(lightning, open_loader, tmp_path, dataset):
    whole = fit(lightning, [open_loader(dataset, output="torch")])
    for is_at_step in (True, False):
        seen, checkpoint = [], None
        for stop in (3, 5, 7, 9, 10, 11, 15):
            loaders, model = [open_loader(dataset, output="torch")], make_model(lightning, estimates=True)
            fit(lightning, loaders, tmp_path / f"{stop}-{is_at_step}", checkpoint, model, max_steps=stop)
            seen += model.seen
            checkpoint = model.saved[-3 if is_at_step else -1][0]
        assert seen == whole.seen


@each_dataset
def test_a_step_that_failed_is_done_again(lightning, open_loader, tmp_path, dataset):
    whole = fit(lightning, [open_loader(dataset, output="torch")])
    for step in (4, 5, 7):
        model = make_model(lightning)
        model.fail_at = step
        with pytest.raises(AssertionError):
            fit(lightning, [open_loader(dataset, output="torch")], tmp_path, model=model)
        rest = fit(lightning, [open_loader(dataset, output="torch")], checkpoint=model.saved[-1][0])
        assert rest.seen == whole.seen[step:]


@each_dataset
def test_loaders_that_are_made_for_each_epoch_go_on_counting(lightning, open_loader, tmp_path, dataset):
    def run(*arguments):
        model = make_model(lightning)
        model.train_dataloader = lambda: open_loader(dataset, output="torch")
        return fit(lightning, [], *arguments, model, reload_dataloaders_every_n_epochs=1)

    whole = run(tmp_path, None)
    assert batches(whole) == epochs(open_loader(dataset))
    for checkpoint, trained in whole.saved[4:9]:
        assert run(None, checkpoint).seen == whole.seen[trained:]


def test_a_short_loader_beside_a_long_one_and_a_limit_on_batches(lightning, open_loader, tmp_path):
    def loaders():
        return [[open_loader(it, output="torch") for it in (SMALL["length"], fl.range(6).shuffle().batch(2))]]

    whole = fit(lightning, loaders(), tmp_path, limit_train_batches=4)
    for checkpoint, trained in whole.saved[:13]:
        assert fit(lightning, loaders(), None, checkpoint, limit_train_batches=4).seen == whole.seen[trained:]


def test_the_older_name_of_the_package(open_loader, tmp_path):
    lightning = pytest.importorskip("pytorch_lightning")
    loaders = [[open_loader(SMALL["no length"], output="torch")] for _ in range(2)]
    whole = fit(lightning, loaders[0], tmp_path)
    checkpoint, trained = whole.saved[5]
    assert fit(lightning, loaders[1], checkpoint=checkpoint).seen == whole.seen[trained:]


def test_uses_that_would_repeat_data_are_refused(lightning, open_loader, tmp_path):
    loader = open_loader(SMALL["length"], output="torch")
    with pytest.raises(fl.InvalidError, match="a Loader of its own"):
        fit(lightning, [loader, loader])
    with pytest.raises(fl.InvalidError, match=r"feedline\.Loader\(dataset\)"):
        fit(lightning, [SMALL["length"]])

    class Wrapper:
        def __init__(self):
            self.loader = loader

        def __iter__(self):
            return iter(self.loader)

    checkpoint, _ = fit(lightning, [Wrapper()], tmp_path, max_epochs=1).saved[-1]
    with pytest.raises(fl.InvalidError, match="inside a wrapper"):
        fit(lightning, [Wrapper()], checkpoint=checkpoint)
    trainer = lightning.Trainer(**QUIET, max_epochs=1)
    trainer.callbacks = []
    with pytest.raises(fl.InvalidError, match="lacks Feedline's callback"):
        trainer.fit(make_model(lightning), loader)


def fit_on_two_ranks(folder):
    lightning, results = importlib.import_module("lightning.pytorch"), {}

    def run(dataset, *arguments):
        loaders = [fl.Loader(it, distributed=True, output="torch") for it in (dataset, VALIDATION)]
        return fit(lightning, loaders, *arguments, devices=2, strategy="ddp")

    for name, dataset in DATASETS.items():
        whole = run(dataset, folder / f"two-{name}")
        for checkpoint, trained in whole.saved[4:10]:
            assert run(dataset, None, checkpoint).seen == whole.seen[trained:]
        widened = run(dataset, None, folder / f"one-{name}/7.ckpt")
        results[name] = [batches(whole), batches(widened), *widened.validations]
    return results


def test_two_ranks_and_another_number_of_ranks(lightning, cluster, open_loader):
    for name, dataset in DATASETS.items():
        fit(lightning, [open_loader(dataset, output="torch")], cluster.folder / f"one-{name}", max_epochs=1)
    ranks = on_two_ranks(cluster, fit_on_two_ranks)
    for name, dataset in DATASETS.items():
        wanted = list(itertools.chain(*epochs(open_loader(dataset))))
        whole, widened, *validations = map(interleaved, zip(*(rank[name] for rank in ranks), strict=True))
        assert (whole, widened) == (wanted, wanted[28:])
        assert [sorted(seen) for seen in validations] == [list(range(11))] * 3

        loaders = [open_loader(it, output="torch") for it in (dataset, VALIDATION)]
        narrowed = fit(lightning, loaders, checkpoint=cluster.folder / f"two-{name}/3.ckpt")
        assert (list(itertools.chain(*batches(narrowed))), len(narrowed.validations)) == (wanted[24:], 3)


@each_dataset
@pytest.mark.parametrize("as_callback", [False, True])
def test_training_starts_where_it_would_without_lr_find(
    lightning, open_loader, tmp_path, dataset, as_callback
):
    loader, model = open_loader(dataset, output="torch", epoch=2), make_model(lightning)
    model.lr = 0.1
    search = {"num_training_steps": 7, "early_stop_threshold": None, "update_attr": False}
    callbacks = [lightning.callbacks.LearningRateFinder(**search)] * as_callback
    trainer = lightning.Trainer(max_epochs=3, callbacks=callbacks, default_root_dir=tmp_path, **QUIET)
    if not as_callback:
        lightning.tuner.Tuner(trainer).lr_find(model, loader, num_training=7, early_stop_threshold=None)
    trainer.fit(model, loader)
    assert batches(model)[7:] == epochs(open_loader(dataset, epoch=2))
