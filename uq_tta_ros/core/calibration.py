"""Turns a cluster's statistics into the chance of being right, and a box Gaussian whose 95% region holds."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import FrameSize, border_contact, clip, sides
from uq_tta_ros.core.conventions import convention_terms, convention_variances
from uq_tta_ros.core.distributions import Estimates, shares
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
OUTSIDE_SLACK = 0.05  # in σ of an input, since stored ranges are rounded
NEUTRAL_GATE = math.log(CHI2_95), 0.0, 0.0


@dataclass(frozen=True)
class Stage:
    """What one set of labelled frames taught. Its networks' outputs add to those of the stages before it."""

    classes: Tensor  # (classes,) those that it applies to
    own_classes: Tensor  # (classes, own) whether each has each of the inputs for a class; with none, it is pooled
    features: tuple[str, ...]
    ranges: Tensor  # (4, inputs) mean, spread, least and greatest value in the data
    score: Layers  # either ensemble may be empty
    box: Layers
    gate: Tensor  # (3,) see `gate_terms`. This and the next hold until a later stage has a `box`
    convention_share: float = 0.0  # of the variance of the term for conventions
    afresh: bool = False  # for its classes it replaces the stages before it
    borrowed: bool = False  # fitted with other weights or views, so it promises nothing

    def inputs(self, hypotheses: Hypotheses, logits: Tensor) -> Tensor:
        return self.held(self.raw_inputs(hypotheses, logits))[0]

    def held(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs held to the range of the data, outside which a network means nothing, and which rows left it."""
        mean, spread, least, greatest = self.ranges
        inside = raw.clamp(least, greatest)
        return (inside - mean) / spread, ((raw - inside).abs() / spread).amax(1) > OUTSIDE_SLACK

    def raw_inputs(self, hypotheses: Hypotheses, logits: Tensor) -> Tensor:
        features = hypotheses.features | {"chance": logits[:, None]}
        own = self.own_classes[hypotheses.label].to(logits.dtype)
        return torch.cat([*(features[name] for name in self.features), own], 1).float()


class Outputs(NamedTuple):
    """Of all stages, for R hypotheses."""

    logits: Tensor  # (R,) of the chance of being right
    box: Tensor  # (R, 14) see `box_gaussian`
    gate: Tensor  # (R, 3)
    doubts: Tensor  # (R, 4) each edge's variance from conventions, in units of the box's sides
    calibrated: Tensor  # (R,)
    unfamiliar: Tensor  # (R,) some input lay outside the data of the last stage that applies


@dataclass(frozen=True)
class Calibration:
    stages: tuple[Stage, ...]
    conventions: Tensor  # (classes, 4, terms) see `convention_variances`
    sliver_doubt: float = 0.0  # σ of a sliver's top and bottom, for each pixel that it is taller than wide

    def __call__(self, evidence: Evidence) -> Estimates:
        """Calibrates the estimates of the classes that it knows, and leaves the others as they are."""
        (size, estimates, hypotheses, filled), known = evidence, self.stages[0].classes
        label, probabilities = hypotheses.label, estimates.class_probabilities
        outputs = self.outputs(hypotheses.rows())
        usable = filled & known[label] & known[estimates.labels][..., None]
        chances = outputs.logits.view_as(label).to(probabilities.dtype).sigmoid().clamp(*CHANCE_RANGE).where(usable, 0)

        # Each cluster keeps its likeliest hypothesis, and shares their classes' probability out by their chances.
        scores, likeliest = chances.max(2)
        classes = torch.arange(probabilities.shape[2], device=label.device)
        by_class = (chances[..., None] * (label[..., None] == classes)).sum(2)
        shared = (probabilities * (by_class > 0)).sum(2, keepdim=True)
        probabilities = (shared * shares(by_class)).where(by_class > 0, probabilities)

        firsts = label.shape[2] * torch.arange(likeliest.numel(), device=label.device).view_as(likeliest)
        kept = firsts + likeliest
        outputs = Outputs(*(column[kept] for column in outputs))
        boxes, covariances = self._gaussians(estimates.boxes, outputs, size)
        changed = usable.any(2)
        return replace(
            estimates,
            boxes=boxes.where(changed[..., None], estimates.boxes),
            covariances=covariances.where(changed[..., None, None], estimates.covariances),
            labels=label.flatten()[kept].where(changed, estimates.labels),
            scores=scores.where(changed, estimates.scores),
            calibrated=outputs.calibrated & changed,
            unfamiliar=outputs.unfamiliar | ~changed,
            class_probabilities=probabilities,
        )

    def outputs(self, hypotheses: Hypotheses) -> Outputs:
        """For hypotheses in rows."""
        logits = torch.zeros_like(hypotheses.label, dtype=torch.float32)
        box, gate = (logits.new_zeros(*logits.shape, width) for width in (sum(BOX_OUTPUTS), len(NEUTRAL_GATE)))
        share, calibrated = torch.zeros_like(logits), torch.zeros_like(logits, dtype=torch.bool)
        unfamiliar = ~calibrated
        for stage in self.stages:
            applies = stage.classes[hypotheses.label]
            if stage.afresh:
                logits, box = logits * ~applies, box * ~applies[:, None]
            inputs, outside = stage.held(stage.raw_inputs(hypotheses, logits))
            unfamiliar = (outside & applies) | (unfamiliar & ~applies)
            if stage.score:
                chances = (logits + forward(stage.score, inputs)[..., 0]).sigmoid().mean(0)
                logits = chances.logit(CHANCE_RANGE[0]).where(applies, logits)
            if stage.box:
                box = box + forward(stage.box, inputs).mean(0) * applies[:, None]
                gate = stage.gate.where(applies[:, None], gate)
                share = share.masked_fill(applies, stage.convention_share)
            if not stage.borrowed:
                calibrated = calibrated | applies
        doubts = convention_variances(self.conventions[hypotheses.label], convention_terms(hypotheses.features))
        return Outputs(logits, box, gate, doubts * share[:, None], calibrated, unfamiliar)

    def _gaussians(self, boxes: Tensor, outputs: Outputs, size: FrameSize) -> tuple[Tensor, Tensor]:
        (bias, root), side = box_gaussian(outputs.box.to(boxes.dtype)), sides(boxes)
        boxes = clip(boxes + bias * side, size)
        covariances = root @ root.mT * (side[..., None] * side[..., None, :])
        if self.sliver_doubt:
            covariances = covariances + _sliver_covariances(boxes, size, self.sliver_doubt)
        # Errors have heavier tails than a Gaussian, so it is scaled until χ² gives the 95% region that was measured.
        gate95 = (gate_terms(boxes, covariances, size) * outputs.gate).sum(-1).exp().clamp(*GATE_RANGE)
        covariances = covariances + torch.diag_embed(outputs.doubts * sides(boxes) ** 2)
        return boxes, covariances * (gate95 / CHI2_95)[..., None, None]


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
    below, one = iter(correlation.tanh().unbind(-1)), torch.ones_like(sigma[..., 0])
    zero = torch.zeros_like(one)
    cells = [next(below) if column < row else one if column == row else zero for row in range(4) for column in range(4)]
    root = torch.stack(cells, -1).unflatten(-1, (4, 4))
    return MOST_BIAS * (bias / BIAS_SOFTNESS).tanh(), root * (sigma / root.norm(dim=-1))[..., None]


def gate_terms(boxes: Tensor, covariances: Tensor, size: FrameSize) -> Tensor:
    """The log of the gate is linear in these, since tails are heavier where boxes are large and usually exact."""
    log_side = sides(boxes).log().mean(-1)
    log_sigma = _log_determinant(covariances) / 8 - log_side  # the determinant is a product of four variances
    log_network_side = log_side + math.log(size.scale)
    return torch.stack(
        [torch.ones_like(log_side), log_sigma - LOG_TYPICAL_SIGMA, log_network_side - LOG_TYPICAL_SIDE], -1
    )


def _log_determinant(matrices: Tensor) -> Tensor:
    """Of positive definite ones, by elimination. PyTorch's own waits for the device, and TensorRT has none."""
    pivots = [matrices[..., :1, :1]]
    for _ in range(matrices.shape[-1] - 1):
        matrices = matrices[..., 1:, 1:] - matrices[..., 1:, :1] * matrices[..., :1, 1:] / pivots[-1]
        pivots.append(matrices[..., :1, :1])
    return torch.cat(pivots, -1).log().sum((-2, -1))


def _sliver_covariances(boxes: Tensor, size: FrameSize, doubt: float) -> Tensor:
    """A narrow strip at the frame's side shows little of its object, which may be much taller than the strip.

    Files of format 1 were fitted without cropped frames, which teach this.
    """
    width, height, _, _ = sides(boxes).unbind(-1)
    left, _, right, _ = border_contact(boxes, size).unbind(-1)
    variance = (doubt * (height - width).clamp(min=0) * (left | right)) ** 2
    return torch.diag_embed(torch.stack([torch.zeros_like(variance), variance] * 2, -1))
