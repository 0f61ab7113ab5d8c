"""Where the arithmetic runs. Array code takes a `Device` and is the same for NumPy and CuPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_ids.errors import ModelError

Array = Any  # A NumPy or a CuPy array.


@dataclass(frozen=True)
class Device:
    name: str  # "cpu" or "gpu"
    xp: Any  # the array module
    to_host: Callable[[Array], np.ndarray]

    def __reduce__(self) -> tuple[Any, ...]:
        # Modules cannot be copied, and scikit-learn copies fitted estimators.
        return resolve_device, (self.name,)


CPU = Device("cpu", np, np.asarray)


def resolve_device(name: str) -> Device:
    """`auto` is a GPU where one works and the CPU elsewhere; `gpu` without one is an error."""
    if name not in ("auto", "cpu", "gpu"):
        raise ModelError(f"the device must be auto, cpu or gpu, not {name!r}")
    if name == "cpu":
        return CPU
    try:
        return _gpu()
    except ModelError:
        if name == "gpu":
            raise
        return CPU


def _gpu() -> Device:
    try:
        import cupy
    except ImportError as error:
        raise ModelError(
            f"the device is gpu, but CuPy cannot be imported ({error}); "
            "install stream-ids[gpu], or set the device to auto or cpu"
        ) from None
    try:
        # A driver alone is not enough: this also needs the kernel compiler and cuBLAS.
        probe = cupy.ones((2, 2), cupy.float32)
        cupy.asnumpy(probe @ probe + probe)
    except Exception as error:
        raise ModelError(
            f"the device is gpu, but CuPy finds no working CUDA GPU ({error}); "
            "check the driver, or set the device to auto or cpu"
        ) from None
    return Device("gpu", cupy, cupy.asnumpy)
