"""Reads a YOLO checkpoint without running any code that it names.

PyTorch's restricted unpickler gets an inert stand-in for each class in the file. Known layers are then rebuilt from
their saved attributes, with no constructor called.
"""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uq_tta_ros.errors import InputError
from uq_tta_ros.models.library import ultralytics

# What YOLO's trainers store. Any other name in a file is there to be called.
_LAYERS = ("models.common.", "models.experimental.", "models.yolo.", "ultralytics.nn.", "torch.nn.modules.")
_DATA = (
    "argparse.Namespace",
    "numpy._core.multiarray.",
    "numpy.core.multiarray.",
    "numpy.dtype",
    "numpy.ndarray",
    "pathlib.",
    "ultralytics.utils.IterableSimpleNamespace",
    "ultralytics.utils.loss.",
    "ultralytics.utils.tal.",
    "ultralytics.yolo.utils.",
)


class _StandIn:
    """Keeps the attributes of a pickled object, and does nothing else."""

    kind = ""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


@dataclass(frozen=True)
class Checkpoint:
    layers: list[Any]  # in order, with the head last; each has `f`, the layers that feed it
    head_kind: str  # the head's class, as the file names it
    names: tuple[str, ...]
    train_args: Mapping[str, Any]


def read_checkpoint(path: Path) -> Checkpoint:
    saved = _unpickle(path)
    model = (saved.get("ema") or saved.get("model")) if isinstance(saved, dict) else None
    try:
        layers = list(model.state["_modules"]["model"].state["_modules"].values())  # type: ignore[union-attr]
        names = model.state["names"]  # type: ignore[union-attr]
        names = tuple(str(names[index]) for index in range(len(names)))
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{path} is not a YOLO detector: it holds no model with layers and class names") from None
    revived = [_revive(layer, path).float() for layer in layers]
    if not all(value.isfinite().all() for layer in revived for value in layer.state_dict().values()):
        raise InputError(f"{path} has weights that are not finite")
    return Checkpoint(revived, layers[-1].kind, names, saved.get("train_args") or {})


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the weights; run 'git lfs pull'")
    if not zipfile.is_zipfile(path):
        cause = "is truncated" if start.startswith(b"PK") else "is not a PyTorch checkpoint in the zip format"
        raise InputError(f"{path} {cause}")
    try:
        with zipfile.ZipFile(path) as archive:
            if part := archive.testzip():  # PyTorch itself ignores the checksums
                raise InputError(f"{path} is damaged: the checksum of {part} is wrong")
        kinds = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if foreign := sorted(kind for kind in kinds if not kind.startswith(_LAYERS + _DATA)):
            raise InputError(f"{path} is refused: loading it would run {', '.join(foreign[:3])}")
        with torch.serialization.safe_globals([(type("StandIn", (_StandIn,), {"kind": k}), k) for k in kinds]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except Exception as error:  # the unpickler has no common error type
        raise InputError(f"{path} is not a readable checkpoint: {str(error).splitlines()[0]:.200}") from None


def _revive(saved: _StandIn, path: Path) -> nn.Module:
    name = saved.kind.rpartition(".")[2]
    if saved.kind.startswith("models.yolo."):
        layer_type: Any = nn.Module  # a classic head only lends its weights
    elif saved.kind.startswith("torch."):
        layer_type = getattr(nn, name, None) or getattr(nn.modules.linear, name, None)
    else:
        blocks = ultralytics().nn.modules
        homes = (blocks.block, blocks.conv, blocks.head, blocks.transformer)
        layer_type = next((getattr(home, name) for home in homes if hasattr(home, name)), None)
    if not (isinstance(layer_type, type) and issubclass(layer_type, nn.Module)):
        raise InputError(f"{path} has a layer that is not known here: {saved.kind}")

    layer = layer_type.__new__(layer_type)
    nn.Module.__init__(layer)
    children = {key: child and _revive(child, path) for key, child in saved.state["_modules"].items()}
    layer.__setstate__(
        {key: value for key, value in saved.state.items() if "hooks" not in key} | {"_modules": children}
    )
    return layer
