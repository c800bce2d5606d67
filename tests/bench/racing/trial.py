"""One system on one workload, as a process of its own: trial.py SYSTEM WORKLOAD DATA SECONDS.

Its last line is the samples a second that its consumer got.
"""

import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from .systems import SYSTEMS
from .workloads import SAMPLES_IN_AN_ELEMENT, Elements

PAGE = 4096


def touch_pages(element: Any) -> None:
    """So that memory counts as delivered only once the consumer can read it."""
    tensor = (
        element["x"] if isinstance(element, dict) else element[0] if isinstance(element, list) else element
    )
    # TensorFlow's own numpy() copies, and PyTorch's tensors are not buffers.
    array = tensor.numpy() if hasattr(tensor, "data_ptr") else np.asarray(memoryview(tensor))
    array.ravel()[::PAGE].sum()


def elements_a_second(elements: Elements, seconds: float, touches: bool) -> float:
    began = time.perf_counter()
    for count, element in enumerate(elements, 1):
        if touches:
            touch_pages(element)
        if (elapsed := time.perf_counter() - began) >= seconds:
            return count / elapsed
    raise SystemExit("the elements ran out")


def main(system: str, workload: str, data: str, seconds: str) -> None:
    module, function = SYSTEMS[system].entry.split(".")
    elements = getattr(importlib.import_module(f"racing.{module}"), function)(workload, Path(data))
    next(elements)
    elements_a_second(elements, float(seconds) / 3, workload == "bulk")  # drains what was prefetched
    rate = elements_a_second(elements, float(seconds), workload == "bulk")
    elements.close()
    print(f"\n{rate * SAMPLES_IN_AN_ELEMENT[workload]}", flush=True)
    os._exit(0)  # tf.data's client would wait for its workers to come back


if __name__ == "__main__":
    main(*sys.argv[1:])
