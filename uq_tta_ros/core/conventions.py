"""The doubt that no picture can settle: how the people who read a box would have drawn it.

Some draw tight to what is visible, and others add a margin, or what another object or the frame's border hides.
"""

import torch
from torch import Tensor

TERMS = ("always", "hidden", "cut")


def convention_terms(features: dict[str, Tensor]) -> Tensor:
    """How far each of `TERMS` applies to the left, top, right and bottom edge, from 0 to 1: (R, 4, terms).

    An edge is hidden as far as it lies inside another object's box, and cut if the frame's border is at one end.
    """
    hidden, border = features["hidden"], features["border"]
    return torch.stack([torch.ones_like(hidden), hidden, border.roll(1, 1).maximum(border.roll(-1, 1))], 2)


def convention_variances(sigmas: Tensor, terms: Tensor) -> Tensor:
    """Of each edge (R, 4), from each term's σ (R, 4, terms). Both are in units of the box's sides."""
    return (sigmas**2 * terms).sum(2)
