"""Reads what `torch.save` wrote, without running any code that the file names.

PyTorch's own `weights_only` could be bypassed before 2.6 (CVE-2025-32434), so nothing here calls `torch.load`. Every
name in the file becomes an inert stand-in, apart from the few below that make tensors and plain containers.
"""

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from uq_tta_ros.errors import InputError

MOST_BYTES = 2**33
# What YOLO's trainers store. Any other name is there to be called, and a file that has one is refused.
_HARMLESS = (
    *("models.common.", "models.experimental.", "models.yolo.", "ultralytics.nn.", "torch.nn.modules."),
    *("ultralytics.utils.IterableSimpleNamespace", "ultralytics.utils.loss.", "ultralytics.utils.tal."),
    *("ultralytics.yolo.utils.", "argparse.Namespace", "pathlib.", "_codecs.encode", "torch.device"),
    *("numpy._core.multiarray.", "numpy.core.multiarray.", "numpy.dtype", "numpy.ndarray"),
    *("builtins.getattr", "dill._dill."),  # `fuse()` leaves bound methods, and dill spells some things in its own way
)
_STORAGES = {"Half": torch.half, "Float": torch.float, "Double": torch.double, "BFloat16": torch.bfloat16}
_STORAGES |= {"Long": torch.long, "Int": torch.int, "Byte": torch.uint8, "Bool": torch.bool}
_CONTAINERS: dict[str, type] = {"collections.OrderedDict": OrderedDict, "torch.Size": tuple}
_CONTAINERS |= {f"builtins.{kind.__name__}": kind for kind in (set, frozenset, dict, list, tuple)}


class StandIn:
    """Keeps the attributes of a pickled object, and does nothing else."""

    kind = ""

    def __init__(self, *_: object) -> None:
        pass

    def __call__(self, *_: object) -> "StandIn":
        return type("StandIn", (StandIn,), {})()

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        super().__init__(io.BytesIO(archive.read(name)))
        self.archive, self.path, self.folder = archive, path, name.removesuffix(".pkl")
        self.storages: dict[str, Tensor] = {}

    def find_class(self, module: str, name: str) -> object:
        kind = f"{module.replace('__builtin__', 'builtins')}.{name}"
        if kind in _CONTAINERS:
            return _CONTAINERS[kind]
        if module == "torch" and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        if kind in _MAKERS:
            return lambda *values: _MAKERS[kind](*values)  # a new one, since a file can set attributes on what it gets
        if kind.startswith(_HARMLESS) or (module == "torch" and isinstance(vars(torch).get(name), torch.dtype)):
            return type("StandIn", (StandIn,), {"kind": kind})
        raise InputError(f"{self.path} is refused: loading it would run {kind}")

    def persistent_load(self, about: Any) -> Tensor:
        _, dtype, key, *_ = about
        if key not in self.storages:
            data = bytearray(self.archive.read(f"{self.folder}/{key}"))
            self.storages[key] = torch.frombuffer(data, dtype=dtype) if data else torch.zeros(0, dtype=dtype)
        return self.storages[key]


def _tensor(storage: Tensor, offset: int, size: tuple[int, ...], stride: tuple[int, ...], *_: object) -> Tensor:
    if math.prod(size) > max(len(storage), 10**6):  # a stride of 0 could make a tiny file fill the memory
        raise ValueError("a tensor is larger than its data")
    return torch.as_strided(storage, size, stride, offset)


def _parameter(values: Tensor, *_: object) -> nn.Parameter:
    return nn.Parameter(values, requires_grad=False)


def _builtin_type(name: str) -> type:
    return _CONTAINERS.get(f"builtins.{name}") or type("StandIn", (StandIn,), {})


_MAKERS: dict[str, Any] = {
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "dill._dill._load_type": _builtin_type,
}


def unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the weights; run 'git lfs pull'")
    if not zipfile.is_zipfile(path):
        cause = "is truncated" if start.startswith(b"PK") else "is not a PyTorch checkpoint in the zip format"
        raise InputError(f"{path} {cause}")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{path} holds more than the limit of {MOST_BYTES // 2**30} GB")
            return _Unpickler(archive, path).load()
    except InputError:
        raise
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except Exception as error:  # the unpickler has no common error type
        raise InputError(f"{path} is not a readable checkpoint: {error!r:.200}") from None
