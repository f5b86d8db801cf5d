"""Fits a calibration on labelled frames, and scores it on groups of frames that it has not seen."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.boxes import mirror, sides
from uq_tta_ros.core.calibration import BOX_OUTPUTS, Calibration, box_gaussian, forward, gate_terms, stack_inputs
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.distributions import to_detections
from uq_tta_ros.core.features import WIDTHS, Evidence
from uq_tta_ros.detections import CHI2_95, Detections
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.matching import Matches, Overlaps, match
from uq_tta_ros.evaluation.truth import ClassMap, Truth
from uq_tta_ros.fitting.training import (
    BOX_RECIPE,
    FOLDS,
    SCORE_RECIPE,
    Recipe,
    blind_to,
    box_loss,
    fit_gate,
    score_loss,
    train,
)
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.settings import Settings

LEAST_MATCHES, LEAST_GROUPS = 200, 10
LEAST_LABELS = 10  # a class with fewer is one that the data lacks
LEAST_OWN_MATCHES = 50  # a class with fewer shares the pooled model
MIN_SCORE = Settings().min_score  # the gate and the held-out figures are for what is published by default


class Example(NamedTuple):
    """One frame, reduced to what fitting needs."""

    evidence: Evidence
    truth: Truth


class Fit(NamedTuple):
    calibration: Calibration
    before: Matches
    held_out: Matches


@dataclass
class Fitter:
    """Call `add` for each frame, and then `fit`."""

    evidence: Callable[[Candidates], Evidence]
    names: tuple[str, ...]  # the model's classes
    classes: ClassMap
    labels: list[FrameLabels]  # of the frames to come
    features: tuple[str, ...] = tuple(WIDTHS)
    box_recipe: Recipe = BOX_RECIPE
    score_recipe: Recipe = SCORE_RECIPE

    def __post_init__(self) -> None:
        truths = (self.classes.truth(frame, 0, 0) for frame in self.labels)
        counts = Counter(self.classes.names[index] for truth in truths for index in truth.classes[~truth.ignored])
        self.known = torch.tensor([counts[name] >= LEAST_LABELS for name in self.names])
        self.examples: list[Example] = []  # each frame, and then its mirror image

    def add(self, candidates: Candidates, labels: FrameLabels) -> None:
        width, height, _ = candidates.size
        truth = self.classes.truth(labels, width, height)
        # Mirroring doubles the data, and keeps the model from learning which side the traffic drives on.
        mirrored = replace(candidates, boxes=mirror(candidates.boxes, width), bounds=mirror(candidates.bounds, width))
        mirrored_truth = truth._replace(boxes=mirror(torch.from_numpy(truth.boxes), width).numpy())
        for its_candidates, its_truth in ((candidates, truth), (mirrored, mirrored_truth)):
            self.examples.append(Example(self.evidence(its_candidates).among(self.known), its_truth))

    def fit(self, groups: np.ndarray) -> Fit:
        """`groups` has the group number of each frame added."""
        count = len(set(groups))
        frame_folds = (np.random.default_rng(0).permutation(int(groups.max()) + 1) % FOLDS)[groups]
        evidence = [example.evidence for example in self.examples]
        lengths = [len(one.hypotheses.cluster) for one in evidence]
        folds = torch.from_numpy(np.repeat(np.repeat(frame_folds, 2), lengths))
        boxes = torch.cat([one.estimates.boxes[one.hypotheses.cluster] for one in evidence])
        targets, right, _ = self._judge(boxes.split(lengths))
        if right.sum() < 2 * LEAST_MATCHES or count < LEAST_GROUPS:
            raise InputError(
                f"too little data: {right.sum() // 2} matched objects in {count} groups of frames, "
                f"where a calibration needs {LEAST_MATCHES} in {LEAST_GROUPS}"
            )

        labels = torch.cat([one.hypotheses.label for one in evidence])
        own = (labels[right].bincount() >= 2 * LEAST_OWN_MATCHES).nonzero()[:, 0]
        raw = torch.cat([stack_inputs(one.hypotheses, self.features, own) for one in evidence])
        ranges = torch.stack([raw.mean(0), raw.std(0).clamp(min=0.1), raw.amin(0), raw.amax(0)])
        calibration = Calibration(self.known, own, self.features, ranges, [], [], torch.tensor([np.log(CHI2_95), 0, 0]))
        inputs = calibration.standardise(raw)

        errors = ((targets - boxes) / sides(boxes)).float()
        box = train(inputs[right], errors[right], folds[right], sum(BOX_OUTPUTS), box_loss, self.box_recipe)
        # The score is the chance that the corrected box is right, so the hypotheses are judged again.
        outputs = torch.zeros(len(inputs), sum(BOX_OUTPUTS))
        for fold in range(FOLDS):
            outputs[folds == fold] = forward(blind_to(box, fold), inputs[folds == fold]).mean(0)
        _, right, counted = self._judge((boxes + box_gaussian(outputs)[0] * sides(boxes)).split(lengths))
        score = train(inputs[counted], right[counted].float(), folds[counted], 1, score_loss, self.score_recipe)
        return self._add_gate(replace(calibration, box=box, score=score), frame_folds)

    def _add_gate(self, calibration: Calibration, folds: np.ndarray) -> Fit:
        """The gate comes from errors on unseen folds. Each fold is then scored with the gate of the other folds."""
        frames = self.examples[::2]
        blind = [
            replace(calibration, box=blind_to(calibration.box, fold), score=blind_to(calibration.score, fold))
            for fold in range(FOLDS)
        ]
        terms, distances = zip(*(self._gate_rows(example, blind[fold]) for example, fold in zip(frames, folds)))
        row_folds = torch.from_numpy(np.repeat(folds, [len(rows) for rows in distances]))
        all_terms, all_distances = torch.cat(terms), torch.cat(distances)
        if len(all_distances) < LEAST_MATCHES // 2:
            raise InputError(f"too little data: only {len(all_distances)} right detections score above {MIN_SCORE}")
        for fold in range(FOLDS):
            gate = fit_gate(all_terms[row_folds != fold], all_distances[row_folds != fold])
            blind[fold] = replace(blind[fold], gate=gate)
        return Fit(
            replace(calibration, gate=fit_gate(all_terms, all_distances)),
            Matches.join([self._match(example, self._detect(example, None)) for example in frames]),
            Matches.join([self._match(one, self._detect(one, blind[fold])) for one, fold in zip(frames, folds)]),
        )

    def _gate_rows(self, example: Example, calibration: Calibration) -> tuple[Tensor, Tensor]:
        found = self._detect(example, calibration)
        found = found[found.calibrated & (found.scores > MIN_SCORE)]
        records = self._match(example, found).found
        hit = records["hit"]
        boxes, covariances = torch.from_numpy(found.boxes[hit]), torch.from_numpy(found.covariances[hit])
        distances = torch.from_numpy(records["gate_ratio"][hit] * found.gate95[hit])
        return gate_terms(boxes, covariances, example.evidence.size), distances

    def _detect(self, example: Example, calibration: Calibration | None) -> Detections:
        estimates = calibration(example.evidence) if calibration else example.evidence.estimates
        return to_detections(estimates, example.evidence.size, self.names)

    def _match(self, example: Example, found: Detections) -> Matches:
        return match(found, found.scores > MIN_SCORE, example.truth, self.classes)

    def _judge(self, boxes: tuple[Tensor, ...]) -> tuple[Tensor, Tensor, Tensor]:
        """For every hypothesis, given its box: the true box, whether it is right, and whether it counts at all."""
        indices, parts = self.classes.indices(self.names), []
        for example, its_boxes in zip(self.examples, boxes):
            _, estimates, (cluster, label, _) = example.evidence
            order = (-estimates.raw_scores[cluster] * estimates.class_probabilities[cluster, label]).argsort().numpy()
            overlaps = Overlaps(its_boxes.numpy()[order], indices[label.numpy()[order]], example.truth)
            matched, ignored = (column[order.argsort()] for column in overlaps.judge())
            parts.append((np.vstack([example.truth.boxes, np.zeros(4)])[matched], matched >= 0, ~ignored))
        targets, right, counted = (torch.from_numpy(np.concatenate(column)) for column in zip(*parts))
        return targets, right, counted
