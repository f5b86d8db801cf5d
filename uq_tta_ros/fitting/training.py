"""Trains the small ensembles of a calibration, with each member blind to one fold of the data."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.calibration import Layers, box_gaussian, forward
from uq_tta_ros.core.features import WIDTHS

FOLDS = 5
_BATCH = 1024
_GATE_PRIOR = 150  # the errors that an earlier gate counts for
_FREEDOM = 20  # degrees of freedom of the errors' distribution
_OFFSET_PRIOR = 10  # as `Recipe.prior`, for what is added to every row alike
Loss = Callable[[Tensor, Tensor], Tensor]  # outputs (members, R, out) and targets (R, ...) to (members, R)


class Recipe(NamedTuple):
    steps: int
    prior: float  # weight decay, in units of one row's loss, so that it fades as the data grows
    hidden: tuple[int, ...] = (16,)
    repeats: int = 1  # members for each fold
    features: tuple[str, ...] = tuple(WIDTHS)  # the others are hidden from it
    outputs: int | None = None  # only this many, from the first, may change
    convention_share: float = 0.0  # how much of that term stays


class Rows(NamedTuple):
    inputs: Tensor  # (R, in)
    earlier: Tensor  # (R, out) the outputs of the stages before, to which the new ones add
    targets: Tensor
    folds: Tensor  # (R,)

    def where(self, index: Tensor) -> "Rows":
        return Rows(*(column[index] for column in self))


def train(rows: Rows, loss: Loss, recipe: Recipe) -> Layers:
    """It starts by changing nothing, and the prior draws it back to that."""
    generator, count = torch.Generator().manual_seed(0), len(rows.inputs)
    members, widths = FOLDS * recipe.repeats, (rows.inputs.shape[1], *recipe.hidden, rows.earlier.shape[1])
    layers = [
        (torch.randn(members, wide, narrow, generator=generator) / math.sqrt(4 * wide), torch.zeros(members, 1, narrow))
        for wide, narrow in pairwise(widths)
    ]
    layers[0][0][:, (rows.inputs == 0).all(0)] = 0  # an input that never varied must have no effect later
    layers[-1][0].zero_()
    optimiser = torch.optim.Adam([part.requires_grad_() for layer in layers for part in layer])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=recipe.steps, pct_start=0.1)
    blind = torch.arange(members)[:, None] % FOLDS
    for _ in range(recipe.steps):
        batch = rows.where(torch.randint(count, (_BATCH,), generator=generator)) if count > _BATCH else rows
        seen, losses = batch.folds != blind, loss(batch.earlier + forward(layers, batch.inputs), batch.targets)
        misfit = ((losses * seen).sum(1) / seen.sum(1).clamp(min=1)).sum()
        penalty = recipe.prior * sum(weights.square().sum() for weights, _ in layers)
        penalty = penalty + _OFFSET_PRIOR * layers[-1][1].square().sum()
        optimiser.zero_grad()
        (misfit + penalty / count).backward()
        for part in layers[-1]:
            if recipe.outputs and part.grad is not None:
                part.grad[..., recipe.outputs :] = 0
        optimiser.step()
        schedule.step()
    return [(weights.detach(), biases.detach()) for weights, biases in layers]


def held_out_outputs(layers: Layers, rows: Rows) -> Tensor:
    """For each row, from the members that never saw it."""
    outputs = rows.earlier.clone()
    for fold in range(FOLDS):
        outputs[rows.folds == fold] += forward(blind_to(layers, fold), rows.inputs[rows.folds == fold]).mean(0)
    return outputs


def blind_to(layers: Layers, fold: int) -> Layers:
    """The members that never saw this fold."""
    return [(weights[fold::FOLDS], biases[fold::FOLDS]) for weights, biases in layers]


def score_loss(outputs: Tensor, right: Tensor) -> Tensor:
    return torch.nn.functional.softplus(outputs[..., 0]) - outputs[..., 0] * right


def box_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Negative log likelihood under Student's t, less its constant. A Gaussian would follow a few wild errors.

    `targets` (R, 2, 4) are the errors, and the variances that the term for conventions adds.
    """
    (bias, root), (errors, doubts) = box_gaussian(outputs), targets.unbind(1)
    if doubts.any():
        root = torch.linalg.cholesky(root @ root.mT + torch.diag_embed(doubts))
    rest, white = errors - bias, []
    for axis in range(4):  # forward substitution, which is far faster than a solver on so many tiny systems
        white.append(rest[..., axis] / root[..., axis, axis])
        rest = rest - root[..., axis] * white[-1][..., None]
    distances = torch.stack(white, -1).square().sum(-1)
    return (_FREEDOM + 4) / 2 * (distances / _FREEDOM).log1p() + root.diagonal(dim1=-2, dim2=-1).log().sum(-1)


def fit_gate(terms: Tensor, distances: Tensor, earlier: Tensor | None) -> Tensor:
    """Quantile regression of log distance at 95%. With few errors, it stays near the earlier gate."""
    start = torch.zeros(terms.shape[1]) if earlier is None else earlier
    target = distances.clamp(min=1e-9).log() - terms @ start.double()
    slopes = torch.zeros(terms.shape[1] - 1, dtype=terms.dtype, requires_grad=True)
    optimiser = torch.optim.Adam([slopes], 0.01)
    for _ in range(100):
        rest = target - terms[:, 1:] @ slopes
        above = rest - rest.detach().quantile(0.95)
        optimiser.zero_grad()
        (torch.maximum(0.95 * above, -0.05 * above).sum() + 10 * slopes.square().sum()).backward()
        optimiser.step()
    level = min(1.0, 0.95 * (1 + 1 / len(target)))  # the finite-sample step of conformal prediction
    change = torch.cat([(target - terms[:, 1:] @ slopes).quantile(level)[None], slopes]).detach().float()
    return start + change * (1 if earlier is None else len(target) / (len(target) + _GATE_PRIOR))
