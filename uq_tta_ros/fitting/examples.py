"""Labelled frames, reduced to what fitting needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.boxes import mirror
from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.features import Evidence, Hypotheses
from uq_tta_ros.detections import Detections
from uq_tta_ros.evaluation.matching import Judgeable, Matches, match_frames
from uq_tta_ros.evaluation.overlaps import Overlaps
from uq_tta_ros.evaluation.truth import ClassMap, Truth
from uq_tta_ros.fitting.training import FOLDS
from uq_tta_ros.runtimes.eager import to_host
from uq_tta_ros.settings import Settings
from uq_tta_ros.tables import read_objects

MIN_SCORE = Settings().min_score  # the gate and the held-out figures are for what is published by default
BothWays = tuple[Evidence, Evidence]


def both_ways(evidence: Callable[[Candidates], Evidence], candidates: Candidates) -> BothWays:
    """Mirroring doubles the data, and keeps the model from learning which side the traffic drives on."""
    width = candidates.size.width
    mirrored = replace(candidates, boxes=mirror(candidates.boxes, width), bounds=mirror(candidates.bounds, width))
    return evidence(candidates), evidence(mirrored)


class Example(NamedTuple):
    evidence: Evidence
    truth: Truth
    group: int  # frames of one group are not independent


class Judged(NamedTuple):
    """For every hypothesis."""

    targets: Tensor  # (R, 4) the true box, where it is right
    right: Tensor
    counted: Tensor  # it is either right or wrong


@dataclass
class Examples:
    """Add them all before anything is asked."""

    names: tuple[str, ...]  # the model's classes
    classes: ClassMap
    everything: list[Example] = field(default_factory=list)
    frames: list[Example] = field(default_factory=list)  # those that are no copy, on which a fit is scored

    def add(self, evidence: BothWays, truth: Truth, group: int, copy: bool = False) -> None:
        plain, mirrored = evidence
        mirrored_truth = truth._replace(boxes=mirror(torch.from_numpy(truth.boxes), plain.size.width).numpy())
        self.everything += [Example(plain, truth, group), Example(mirrored, mirrored_truth, group)]
        self.frames += [] if copy else [self.everything[-2]]

    @cached_property
    def hypotheses(self) -> Hypotheses:
        """Of everything, end to end."""
        labels, features = zip(*(one.evidence.hypotheses.rows(one.evidence.filled) for one in self.everything))
        joined = {name: torch.cat([one[name].float() for one in features]) for name in features[0]}
        return Hypotheses(torch.cat(labels), joined)

    @cached_property
    def boxes(self) -> Tensor:
        return torch.cat([evidence.estimates.boxes[0, _clusters(evidence)] for evidence, _, _ in self.everything])

    @cached_property
    def row_groups(self) -> np.ndarray:
        return np.repeat([one.group for one in self.everything], self._lengths)

    @cached_property
    def frame_groups(self) -> np.ndarray:
        return np.array([one.group for one in self.frames])

    @cached_property
    def folds(self) -> np.ndarray:
        """Of each group. The largest are dealt out first, so that the folds come out even."""
        sizes, totals = np.bincount(self.frame_groups), np.zeros(FOLDS)
        folds = np.zeros(len(sizes), int)
        for group in np.lexsort((np.random.default_rng(0).permutation(len(sizes)), -sizes)):
            folds[group] = totals.argmin()
            totals[folds[group]] += sizes[group]
        return folds

    def scored_among(self, classes: Tensor) -> np.ndarray:
        """A mask over the model's classes, as one over those that are scored."""
        return classes[[self.names.index(name) for name in self.classes.names]].numpy()

    def judge(self, boxes: Tensor) -> Judged:
        """Every hypothesis, given its box."""
        indices, parts = self.classes.indices(np.array(self.names)), []
        for (evidence, truth, _), its_boxes in zip(self.everything, boxes.split(self._lengths)):
            estimates, cluster, label = (
                evidence.estimates,
                _clusters(evidence),
                evidence.hypotheses.label[evidence.filled],
            )
            backing = estimates.raw_scores[0, cluster] * estimates.class_probabilities[0, cluster, label]
            order = (-backing).argsort().numpy()
            overlaps = Overlaps(its_boxes.numpy()[order], indices[label.numpy()[order]], truth)
            matched, ignored = (column[order.argsort()] for column in overlaps.judge())
            parts.append((np.vstack([truth.boxes, np.zeros(4)])[matched], matched >= 0, ~ignored))
        return Judged(*(torch.from_numpy(np.concatenate(column)) for column in zip(*parts)))

    def detect(self, by_fold: Sequence[Calibration | None]) -> list[Detections]:
        """What is published for each frame, with the calibration of its fold."""
        found = []
        for evidence, _, group in self.frames:
            calibration = by_fold[self.folds[group]]
            estimates = calibration(evidence) if calibration else evidence.estimates
            objects = read_objects(to_host(estimates.table(evidence.size)), 0, self.names)
            found.append(objects[(objects.scores > MIN_SCORE) & np.isin(objects.labels, self.classes.names)])
        return found

    def match(self, found: list[Detections]) -> Matches:
        return match_frames([Judgeable(one, True, frame.truth) for one, frame in zip(found, self.frames)], self.classes)

    @cached_property
    def _lengths(self) -> list[int]:
        return [int(one.evidence.filled.sum()) for one in self.everything]


def _clusters(evidence: Evidence) -> Tensor:
    """Of each of one frame's hypotheses."""
    return evidence.filled[0].nonzero()[:, 0]
