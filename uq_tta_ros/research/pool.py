"""Runs a pool of views once, so that any method made of some of them costs no further pass."""

from dataclasses import replace
from itertools import accumulate

import torch

from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.settings import View


def take_views(candidates: Candidates, pool: tuple[View, ...], views: tuple[View, ...]) -> Candidates:
    """What `views` alone would have given, from one frame's candidates for all of `pool`."""
    chosen = candidates.view.new_tensor([pool.index(view) for view in views])
    view, row = ((chosen[:, None] == candidates.view) & candidates.filled).nonzero(as_tuple=True)
    taken = replace(candidates, bounds=candidates.bounds[chosen], zooms=candidates.zooms[chosen])
    if not len(row):
        return replace(taken, view=taken.view * 0, filled=torch.zeros_like(taken.filled)).compact()
    return replace(
        taken, **{name: getattr(taken, name)[:, row] for name in ("boxes", "scores", "filled")}, view=view[None]
    )


def join_views(parts: list[Candidates]) -> Candidates:
    """The candidates of several runs on one frame, with their views numbered in that order."""
    starts = accumulate((len(part.zooms) for part in parts), initial=0)
    parts = [replace(part, view=part.view + start) for part, start in zip(parts, starts)]
    axes = {"boxes": 1, "scores": 1, "view": 1, "filled": 1, "bounds": 0, "zooms": 0}
    joined = {name: torch.cat([getattr(part, name) for part in parts], axis) for name, axis in axes.items()}
    return Candidates(**joined, sound=torch.stack([part.sound for part in parts]).all(0), size=parts[0].size)
