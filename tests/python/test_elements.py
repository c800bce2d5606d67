"""What elements are made of, in each framework."""

import gc
import importlib.util
import weakref

import feedline as fl
import numpy as np
import pytest

DTYPES = [np.dtype(code).name for code in "?bhilBHILefd"]


@pytest.fixture
def arrays(tmp_path):
    """Makes an npy source of the arrays given."""

    def arrays(**fields):
        for name, array in fields.items():
            np.save(tmp_path / f"{name}.npy", array)
        return fl.npy({name: tmp_path / f"{name}.npy" for name in fields})

    return arrays


@pytest.mark.parametrize("through", [lambda it: it, lambda it: it.map(dict)], ids=["native", "python"])
def test_every_dtype_and_shape_arrives(read, arrays, through):
    fields = {dtype: np.arange(12).reshape(2, 2, 3).astype(dtype) for dtype in DTYPES}
    fields |= {"scalar": np.arange(2.0), "empty": np.zeros((2, 0, 3), np.int16)}
    (batch,), samples = read(through(arrays(**fields)).batch(2)), read(through(arrays(**fields)))
    for name, array in fields.items():
        np.testing.assert_array_equal(batch[name], array, strict=True)
        np.testing.assert_array_equal(samples[1][name], array[1, ...], strict=True)
        assert isinstance(samples[1][name], np.ndarray) and samples[1][name].flags.writeable


def test_text_and_ragged_fields_are_lists(read, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"s": "é", "n": [1], "w": ["a", ""]}\n{"s": "", "n": [], "w": []}\n')
    types = {"s": "string", "n": {"dtype": "int8", "shape": [-1]}, "w": {"dtype": "string", "shape": [-1]}}
    dataset = fl.jsonl(tmp_path / "a.jsonl", types)
    for (batch,) in (read(dataset.batch(2)), read(dataset.map(dict).batch(2))):
        assert (batch["s"], batch["w"]) == (["é", ""], [["a", ""], []])
        assert [(row.tolist(), row.dtype) for row in batch["n"]] == [([1], np.int8), ([], np.int8)]
    assert [sample["s"] for sample in read(dataset.cast("s", "bytes"))] == ["é".encode(), b""]


@pytest.mark.parametrize("transfer", ["tcp", "shm"])
def test_arrays_are_views_that_are_the_callers_own(open_loader, arrays, transfer):
    images = np.random.default_rng(0).integers(0, 256, (32, 28, 28), np.uint8)
    with open_loader(arrays(image=images, label=np.arange(32)).batch(4), transfer=transfer) as loader:
        for batch in loader:
            batch["image"][:] = 0
        loader.set_epoch(0)
        kept = list(loader)
    gc.collect()
    np.testing.assert_array_equal(np.concatenate([batch["image"] for batch in kept]), images)
    assert not kept[0]["image"].flags.owndata
    assert kept[0]["label"].flags.owndata, "keeping labels must not keep the images"


def test_none_of_many_similar_fields_is_copied(read, arrays):
    (batch,) = read(arrays(**{f"column{n}": np.arange(8) for n in range(40)}).batch(8))
    assert not any(array.flags.owndata for array in batch.values())


def test_a_loader_keeps_no_element(open_loader):
    batches = iter(open_loader(fl.range(20).batch(10)))
    array = weakref.ref(next(batches)["id"])
    assert array() is None


def test_bfloat16_in_numpy_needs_its_package(read):
    dataset = fl.range(3).cast("id", "bfloat16").map(dict).batch(3)
    if importlib.util.find_spec("ml_dtypes"):
        (batch,) = read(dataset)
        assert (batch["id"].dtype.name, batch["id"].tolist()) == ("bfloat16", [0, 1, 2])
    else:
        with pytest.raises(fl.InvalidError, match="pip install ml_dtypes"):
            read(dataset)


@pytest.mark.heavy
def test_torch_tensors(read, arrays):
    torch = pytest.importorskip("torch")
    dataset = arrays(x=np.arange(6.0).reshape(3, 2), y=np.arange(3)).cast("x", torch.bfloat16)
    (batch,) = read(dataset.batch(3), output="torch")
    assert torch.equal(batch["x"], torch.arange(6, dtype=torch.bfloat16).reshape(3, 2))
    assert torch.equal(batch["y"].add_(1), torch.tensor([1, 2, 3]))
    assert read(dataset, output="torch")[2]["y"].shape == ()


@pytest.mark.heavy
def test_jax_arrays_are_never_cut_short(read):
    jax = pytest.importorskip("jax")
    (batch,) = read(fl.range(3).cast("id", "bfloat16").batch(3), output="jax")
    assert isinstance(batch["id"], jax.Array) and batch["id"].dtype == "bfloat16"
    assert read(fl.range(3).batch(3), output="jax")[0]["id"].tolist() == [0, 1, 2]
    with pytest.raises(fl.InvalidError, match="2147483648.*\n.*jax_enable_x64"):
        read(fl.range(2**31 - 1, 2**31 + 1).batch(2), output="jax")


@pytest.mark.heavy
@pytest.mark.parametrize(("output", "address"), [("torch", "data_ptr"), ("jax", "unsafe_buffer_pointer")])
def test_frameworks_get_the_memory_that_the_data_arrived_in(read, arrays, output, address):
    pytest.importorskip(output)
    first, second = read(arrays(x=np.ones((16, 1024), np.float32)).batch(8), output=output, transfer="shm")
    starts = [getattr(batch["x"], address)() for batch in (first, second)]
    assert starts[1] - starts[0] == first["x"].nbytes  # two slices of one block


@pytest.mark.heavy
def test_keras_trains_an_epoch_a_pass(shared_cluster, arrays):
    tf = pytest.importorskip("tensorflow")
    x = np.random.default_rng(0).random((50, 3), np.float32)
    dataset = arrays(x=x, y=x.sum(1)).shuffle().batch(8).as_tf_dataset(dispatcher=shared_cluster.address)
    assert dataset.element_spec["x"] == tf.TensorSpec([None, 3], tf.float32) and len(dataset) == 7
    first, second = (np.concatenate([batch["y"] for batch in dataset]).tolist() for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == sorted(x.sum(1).tolist())

    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    losses = model.fit(dataset.map(lambda it: (it["x"], it["y"])), epochs=3, verbose=0).history["loss"]
    assert losses[2] < losses[0]


@pytest.mark.heavy
def test_tensorflow_gets_text_ragged_and_padded_fields(shared_cluster):
    pytest.importorskip("tensorflow")
    dataset = fl.range(1, 5).map(lambda it: ("é", [7] * it["id"], [8] * it["id"])).batch(2, pad={2: 0})
    _, (text, ragged, padded) = dataset.as_tf_dataset(dispatcher=shared_cluster.address)
    assert (text.numpy().tolist(), ragged.to_list()) == (["é".encode()] * 2, [[7] * 3, [7] * 4])
    assert padded.numpy().tolist() == [[8, 8, 8, 0], [8] * 4]
