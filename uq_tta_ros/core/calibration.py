"""Turns a cluster's statistics into the chance of being right, and a box Gaussian whose 95% region holds."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import border_contact, clip, sides
from uq_tta_ros.core.candidates import FrameSize
from uq_tta_ros.core.distributions import Estimates
from uq_tta_ros.core.features import Evidence, Hypotheses
from uq_tta_ros.detections import CHI2_95

Layers = list[tuple[Tensor, Tensor]]  # weights (members, in, out) and biases (members, 1, out) of an ensemble
BOX_OUTPUTS = [4, 4, 6]  # biases, log σ, correlations

# Stored calibrations were fitted around these. Biases and σ are shares of the box's side.
CHANCE_RANGE = 1e-4, 0.995
MOST_BIAS, BIAS_SOFTNESS = 0.3, 6  # bounded, so that a box cannot turn inside out
LOG_TYPICAL_SIGMA, LEAST_SIGMA = -2.8, 0.003
LOG_TYPICAL_SIDE = 3.3  # in network pixels
GATE_RANGE = 6, 30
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

    def __call__(self, evidence: Evidence) -> Estimates:
        """Calibrates the estimates of the classes that it knows, and leaves the others as they are."""
        size, estimates, hypotheses = evidence.among(self.classes)
        cluster, label, _ = hypotheses
        inputs = self.standardise(stack_inputs(hypotheses, self.features, self.own_classes))
        chances = torch.zeros_like(estimates.class_probabilities, dtype=torch.float64)
        chances[cluster, label] = forward(self.score, inputs).sigmoid().mean(0)[:, 0].double().clamp(*CHANCE_RANGE)

        # Each cluster keeps its likeliest hypothesis, and shares their classes' probability out by their chances.
        kept = (chances.argmax(1)[cluster] == label).nonzero()[:, 0]
        row, guessed = cluster[kept], chances > 0
        shared = (estimates.class_probabilities * guessed).sum(1, keepdim=True)
        shares = shared * chances / chances.sum(1, keepdim=True).clamp(min=1e-9)

        bias, root = box_gaussian(forward(self.box, inputs[kept]).mean(0).double())
        side = sides(estimates.boxes[row])
        boxes = clip(estimates.boxes[row] + bias * side, size)
        covariances = root @ root.mT * (side[:, :, None] * side[:, None, :]) + _sliver_doubt(boxes, size)
        # Errors have heavier tails than a Gaussian, so it is scaled until χ² gives the 95% region that was measured.
        gate = (gate_terms(boxes, covariances, size) @ self.gate.double()).exp().clamp(*GATE_RANGE)
        changes = {
            "boxes": boxes,
            "covariances": covariances * (gate / CHI2_95)[:, None, None],
            "labels": label[kept],
            "scores": chances[row, label[kept]],
            "calibrated": torch.ones_like(row, dtype=torch.bool),
        }
        changed = {name: getattr(estimates, name).index_put((row,), value) for name, value in changes.items()}
        return replace(estimates, class_probabilities=shares.where(guessed, estimates.class_probabilities), **changed)

    def standardise(self, inputs: Tensor) -> Tensor:
        """Holds inputs to the range of the data, outside which a network's answer means nothing."""
        mean, spread, least, greatest = self.ranges
        return (inputs.clamp(least, greatest) - mean) / spread


def stack_inputs(hypotheses: Hypotheses, names: tuple[str, ...], own_classes: Tensor) -> Tensor:
    own = hypotheses.label[:, None] == own_classes
    return torch.cat([*(hypotheses.features[name] for name in names), own], 1).float()


def forward(layers: Layers, inputs: Tensor) -> Tensor:
    """Each member's outputs (members, R, out) for inputs (R, in)."""
    *hidden, (last_weights, last_biases) = layers
    for weights, biases in hidden:
        inputs = torch.nn.functional.silu(inputs @ weights + biases)
    return inputs @ last_weights + last_biases


def box_gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The bias (..., 4) and the covariance's Cholesky root (..., 4, 4), in units of the box's sides."""
    bias, log_sigma, correlation = outputs.split(BOX_OUTPUTS, -1)
    sigma = (log_sigma + LOG_TYPICAL_SIGMA).clamp(max=0).exp() + LEAST_SIGMA
    rows, columns = torch.tril_indices(4, 4, -1, device=outputs.device)
    root = torch.diag_embed(torch.ones_like(sigma))
    root[..., rows, columns] = correlation.tanh()
    return MOST_BIAS * (bias / BIAS_SOFTNESS).tanh(), root * (sigma / root.norm(dim=-1))[..., None]


def gate_terms(boxes: Tensor, covariances: Tensor, size: FrameSize) -> Tensor:
    """The log of the gate is linear in these, since tails are heavier where boxes are large and usually exact."""
    log_side = sides(boxes).log().mean(1)
    log_sigma = covariances.logdet() / 8 - log_side  # the determinant is a product of four variances
    log_network_side = log_side + math.log(size.scale)
    return torch.stack(
        [torch.ones_like(log_side), log_sigma - LOG_TYPICAL_SIGMA, log_network_side - LOG_TYPICAL_SIDE], 1
    )


def _sliver_doubt(boxes: Tensor, size: FrameSize) -> Tensor:
    """A narrow strip at the frame's side shows little of its object, which may be much taller than the strip.

    Labels that are drawn tight to the visible part cannot teach this, so it is added to what was fitted.
    """
    width, height, _, _ = sides(boxes).unbind(1)
    left, _, right, _ = border_contact(boxes, size).unbind(1)
    sigma = SLIVER_DOUBT * (height - width).clamp(min=0) * (left | right)
    return torch.diag_embed(sigma[:, None] ** 2 * boxes.new_tensor([0, 1, 0, 1]))
