"""Runs a pool of views once, so that any method made of some of them costs no further pass."""

from dataclasses import replace
from itertools import accumulate

import torch

from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.settings import View


def take_views(candidates: Candidates, pool: tuple[View, ...], views: tuple[View, ...]) -> Candidates:
    """What `views` alone would have given, from the candidates of all of `pool`."""
    chosen = candidates.view.new_tensor([pool.index(view) for view in views])
    view, row = (chosen[:, None] == candidates.view).nonzero(as_tuple=True)
    return replace(candidates[row], view=view, bounds=candidates.bounds[chosen], zooms=candidates.zooms[chosen])


def join_views(parts: list[Candidates]) -> Candidates:
    """The candidates of several runs on one frame, with their views numbered in that order."""
    starts = accumulate((len(part.zooms) for part in parts), initial=0)
    parts = [replace(part, view=part.view + start) for part, start in zip(parts, starts)]
    columns = zip(*((part.boxes, part.scores, part.view, part.bounds, part.zooms) for part in parts))
    boxes, scores, view, bounds, zooms = map(torch.cat, columns)
    return Candidates(boxes, scores, view, bounds, zooms, parts[0].size)
