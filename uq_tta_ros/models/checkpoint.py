"""Rebuilds the layers of a YOLO checkpoint from their saved attributes, with no constructor called."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from uq_tta_ros.errors import InputError
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.models.unpickling import StandIn, unpickle


@dataclass(frozen=True)
class Checkpoint:
    layers: list[Any]  # in order, with the head last; each has `f`, the layers that feed it
    head_kind: str  # the head's class, as the file names it
    names: tuple[str, ...]
    train_args: Mapping[str, Any]


def read_checkpoint(path: Path) -> Checkpoint:
    saved = unpickle(path)
    model = (saved.get("ema") or saved.get("model")) if isinstance(saved, dict) else None
    try:
        layers = list(model.state["_modules"]["model"].state["_modules"].values())  # type: ignore[union-attr]
        names = model.state["names"]  # type: ignore[union-attr]
        names = tuple(str(names[index]) for index in range(len(names)))
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{path} is not a YOLO detector: it holds no model with layers and class names") from None
    try:
        revived = [_revive(layer, path).float() for layer in layers]
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise InputError(f"{path} has a layer that cannot be rebuilt: {error!r:.100}") from None
    if not all(value.isfinite().all() for layer in revived for value in layer.state_dict().values()):
        raise InputError(f"{path} has weights that are not finite")
    return Checkpoint(revived, layers[-1].kind, names, saved.get("train_args") or {})


def _revive(saved: StandIn, path: Path) -> nn.Module:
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
    # Nothing in the file may take the place of a method.
    plain = {
        key: value
        for key, value in saved.state.items()
        if "hooks" not in key and not callable(getattr(layer_type, key, None))
    }
    layer.__setstate__(plain | {"_modules": children})
    if "forward" in saved.state and hasattr(layer, "forward_fuse"):  # as `fuse()` had set it
        layer.forward = layer.forward_fuse  # type: ignore[assignment]
    return layer
