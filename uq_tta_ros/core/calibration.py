"""Turns a cluster's statistics into the chance of being right, a box Gaussian, and its 95% gate."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from uq_tta_ros.core.distributions import Estimates, border_contact, sides
from uq_tta_ros.core.features import Claims
from uq_tta_ros.core.views import clip
from uq_tta_ros.detections import Candidates

Layers = list[tuple[Tensor, Tensor]]  # weights (members, in, out) and biases (members, 1, out) of an ensemble
BOX_OUTPUTS = 14  # four biases, four log σ, six correlations
SLIVER_DOUBT = 0.15  # σ of a sliver's top and bottom, for each pixel that it is taller than wide


@dataclass(frozen=True)
class Calibration:
    classes: Tensor  # (classes,) whether the data had each of the model's classes
    own_classes: Tensor  # indices of the classes with an input of their own; the others share a pooled model
    features: tuple[str, ...]
    ranges: Tensor  # (4, inputs) mean, spread, least and greatest value in the data
    score: Layers
    box: Layers
    gate: Tensor  # (3,) see `gate_terms`

    def __call__(self, estimates: Estimates, claims: Claims, frame: Candidates) -> Estimates:
        """Calibrates the estimates of the classes that it knows, and leaves the others as they are."""
        owner, label, _ = claims
        inputs = self.standardise(stack_inputs(claims, self.features, self.own_classes))
        chances = torch.zeros_like(estimates.class_probabilities, dtype=torch.float64)
        chances[owner, label] = forward(self.score, inputs).sigmoid().mean(0)[:, 0].double().clamp(1e-4, 0.995)

        # Each cluster keeps its likeliest claim, and shares its claims' probability out by their chances.
        kept = (chances.argmax(1)[owner] == label).nonzero()[:, 0]
        row, claimed = owner[kept], chances > 0
        shared = (estimates.class_probabilities * claimed).sum(1, keepdim=True)
        shares = shared * chances / chances.sum(1, keepdim=True).clamp(min=1e-9)

        bias, root = box_gaussian(forward(self.box, inputs[kept]).mean(0).double())
        side = sides(estimates.boxes[row])
        boxes = clip(estimates.boxes[row] + bias * side, frame.width, frame.height)
        covariances = root @ root.mT * (side[:, :, None] * side[:, None, :]) + _sliver_doubt(boxes, frame)
        changes = {
            "boxes": boxes,
            "covariances": covariances,
            "labels": label[kept],
            "scores": chances[row, label[kept]],
            "gate95": (gate_terms(boxes, covariances, frame.scale) @ self.gate.double()).exp().clamp(6, 30),
            "calibrated": torch.ones_like(row, dtype=torch.bool),
        }
        changed = {name: getattr(estimates, name).index_put((row,), value) for name, value in changes.items()}
        return replace(estimates, class_probabilities=shares.where(claimed, estimates.class_probabilities), **changed)

    def standardise(self, inputs: Tensor) -> Tensor:
        """Holds inputs to the range of the data, outside which a network's answer means nothing."""
        mean, spread, least, greatest = self.ranges
        return (inputs.clamp(least, greatest) - mean) / spread


def stack_inputs(claims: Claims, names: tuple[str, ...], own_classes: Tensor) -> Tensor:
    return torch.cat([*(claims.features[name] for name in names), claims.label[:, None] == own_classes], 1).float()


def forward(layers: Layers, inputs: Tensor) -> Tensor:
    """Each member's outputs (members, R, out) for inputs (R, in)."""
    for weights, biases in layers[:-1]:
        inputs = torch.nn.functional.silu(inputs @ weights + biases)
    return inputs @ layers[-1][0] + layers[-1][1]


def box_gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The bias (..., 4) and the covariance's Cholesky root (..., 4, 4), in units of the box's sides."""
    bias = 0.3 * (outputs[..., :4] / 6).tanh()  # bounded, so that a box cannot turn inside out
    sigma = (outputs[..., 4:8] - 2.8).clamp(max=0).exp() + 0.003
    rows, columns = torch.tril_indices(4, 4, -1, device=outputs.device)
    root = torch.diag_embed(torch.ones_like(sigma))
    root[..., rows, columns] = outputs[..., 8:].tanh()
    return bias, root * (sigma / root.norm(dim=-1))[..., None]


def gate_terms(boxes: Tensor, covariances: Tensor, scale: float) -> Tensor:
    """The log of the gate is linear in these, since tails are heavier where boxes are large and usually exact."""
    log_side = sides(boxes).log().mean(1)
    log_sigma = covariances.logdet() / 8 - log_side
    return torch.stack([torch.ones_like(log_side), log_sigma + 2.8, log_side + math.log(scale) - 3.3], 1)


def _sliver_doubt(boxes: Tensor, frame: Candidates) -> Tensor:
    """A narrow strip at the frame's side shows little of its object, which may be much taller than the strip.

    Labels that are drawn tight to the visible part cannot teach this, so it is added to what was fitted.
    """
    width, height = sides(boxes)[:, :2].T
    sigma = SLIVER_DOUBT * (height - width).clamp(min=0) * border_contact(boxes, frame)[:, ::2].any(1)
    return torch.diag_embed(sigma[:, None] ** 2 * boxes.new_tensor([0, 1, 0, 1]))
