"""Dropout for the MC Dropout baseline."""

from collections.abc import Callable

import torch
from torch import Tensor

Dropout = Callable[[Tensor], Tensor]


def seeded_dropout(rate: float) -> Dropout:
    """Each call of the result draws a new mask, from a sequence that is the same for every frame and device."""
    if not rate:
        return lambda features: features
    generator = torch.Generator().manual_seed(0)

    def dropout(features: Tensor) -> Tensor:
        kept = torch.rand(features.shape[1:], generator=generator, device="cpu") >= rate
        return features * kept.to(features.device) / (1 - rate)

    return dropout
