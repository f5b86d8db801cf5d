"""Trains the small ensembles of a calibration, with each member blind to one fold of the data."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.calibration import Layers, box_gaussian, forward

FOLDS = 5
Loss = Callable[[Tensor, Tensor], Tensor]  # outputs (members, R, out) and targets (R, ...) to (members, R)


class Recipe(NamedTuple):
    steps: int
    prior: float  # weight decay, in units of one row's loss, so that it fades as the data grows
    hidden: tuple[int, ...] = (32,)
    repeats: int = 2  # members for each fold


BOX_RECIPE, SCORE_RECIPE = Recipe(steps=600, prior=150), Recipe(steps=1500, prior=25)


def train(inputs: Tensor, targets: Tensor, folds: Tensor, outputs: int, loss: Loss, recipe: Recipe) -> Layers:
    generator = torch.Generator().manual_seed(0)
    members = FOLDS * recipe.repeats
    layers = [
        (torch.randn(members, wide, narrow, generator=generator) / math.sqrt(4 * wide), torch.zeros(members, 1, narrow))
        for wide, narrow in pairwise((inputs.shape[1], *recipe.hidden, outputs))
    ]
    optimiser = torch.optim.Adam([part.requires_grad_() for layer in layers for part in layer])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=recipe.steps, pct_start=0.1)
    blind = torch.arange(members)[:, None] % FOLDS
    for _ in range(recipe.steps):
        rows = torch.randint(len(inputs), (1024,), generator=generator)
        seen = folds[rows] != blind
        misfit = ((loss(forward(layers, inputs[rows]), targets[rows]) * seen).sum(1) / seen.sum(1).clamp(min=1)).sum()
        penalty = sum(weights.square().sum() for weights, _ in layers) * recipe.prior / len(inputs)
        optimiser.zero_grad()
        (misfit + penalty).backward()
        optimiser.step()
        schedule.step()
    return [(weights.detach(), biases.detach()) for weights, biases in layers]


def blind_to(layers: Layers, fold: int) -> Layers:
    """The members that never saw this fold."""
    return [(weights[fold::FOLDS], biases[fold::FOLDS]) for weights, biases in layers]


def score_loss(outputs: Tensor, right: Tensor) -> Tensor:
    return torch.nn.functional.softplus(outputs[..., 0]) - outputs[..., 0] * right


def box_loss(outputs: Tensor, errors: Tensor) -> Tensor:
    """Gaussian negative log likelihood, less its constant."""
    bias, root = box_gaussian(outputs)
    rest, white = errors - bias, []
    for axis in range(4):  # forward substitution, which is far faster than a solver on so many tiny systems
        white.append(rest[..., axis] / root[..., axis, axis])
        rest = rest - root[..., axis] * white[-1][..., None]
    return torch.stack(white, -1).square().sum(-1) / 2 + root.diagonal(dim1=-2, dim2=-1).log().sum(-1)


def fit_gate(terms: Tensor, distances: Tensor) -> Tensor:
    """Quantile regression of log distance at 95%. The slopes shrink toward 0 when there is little data."""
    target = distances.clamp(min=1e-9).log()
    slopes = torch.zeros(terms.shape[1] - 1, dtype=terms.dtype, requires_grad=True)
    optimiser = torch.optim.Adam([slopes], 0.01)
    for _ in range(200):
        rest = target - terms[:, 1:] @ slopes
        above = rest - rest.detach().quantile(0.95)
        optimiser.zero_grad()
        (torch.maximum(0.95 * above, -0.05 * above).sum() + 10 * slopes.square().sum()).backward()
        optimiser.step()
    level = min(1.0, 0.95 * (1 + 1 / len(target)))  # the finite-sample step of conformal prediction
    return torch.cat([(target - terms[:, 1:] @ slopes).quantile(level)[None], slopes]).detach()
