"""A stand-in for CuPy that computes with NumPy, but like CuPy refuses to mix in host arrays.

It checks the GPU path's logic and transfers. It says nothing about CuPy itself.
"""

from types import SimpleNamespace

import numpy as np


class DeviceArray(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        operands = [_unwrapped(each) for each in inputs]
        if out:
            options["out"] = tuple(_unwrapped(each) for each in out)
        result = getattr(ufunc, method)(*operands, **options)
        return out[0] if out else np.asarray(result).view(DeviceArray)

    def __setitem__(self, place, value):
        super().__setitem__(place, _unwrapped(value))


def _unwrapped(value):
    if type(value) is np.ndarray and value.ndim:
        raise TypeError("a host array was used on the device")
    return value.view(np.ndarray) if isinstance(value, DeviceArray) else value


def mock_cupy():
    """The module. `uploads` lists the shape of each array that was copied to the device."""
    uploads = []

    def upload(array):
        uploads.append(np.shape(array))
        return np.array(array).view(DeviceArray)

    return SimpleNamespace(
        uploads=uploads,
        asarray=upload,
        array=upload,
        asnumpy=np.array,
        empty=lambda *arguments: np.empty(*arguments).view(DeviceArray),
        ones=lambda *arguments: np.ones(*arguments).view(DeviceArray),
        **{n: getattr(np, n) for n in ("float32", "clip", "maximum", "logaddexp", "tanh", "sqrt")},
    )
