"""Fits one stage of a calibration, and tries it on groups of frames that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.boxes import sides
from uq_tta_ros.core.calibration import NEUTRAL_GATE, Calibration, Stage, box_gaussian, gate_terms
from uq_tta_ros.core.features import WIDTHS
from uq_tta_ros.detections import CHI2_95
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import scored
from uq_tta_ros.fitting.examples import Examples
from uq_tta_ros.fitting.training import (
    FOLDS,
    Recipe,
    Rows,
    blind_to,
    box_loss,
    fit_gate,
    held_out_outputs,
    score_loss,
    train,
)

LEAST_OWN_MATCHES = 25  # a class with fewer shares the pooled model


class Trial(NamedTuple):
    stage: Stage
    gates: list[Tensor]  # for each fold, from the errors of the others
    boxes: Tensor  # (R, 4) of every hypothesis, as corrected by the members that never saw it


class Fitter:
    """For a stage that follows those of `base`, and applies to `classes` (a mask)."""

    def __init__(
        self,
        examples: Examples,
        base: Calibration,
        classes: Tensor,
        may_narrow: bool = True,
        class_spread: float = 0.3,
        suited: bool = True,
    ) -> None:
        """The smaller `class_spread` is, the more freely a class may differ from the pooled model.

        The gate stays near that of a `suited` base, and is otherwise fitted afresh.
        """
        self.earlier_gate = base.stages[-1].gate if base.stages and (suited or not may_narrow) else None
        self.examples, self.base, self.may_narrow = examples, base, may_narrow
        hypotheses, boxes = examples.hypotheses, examples.boxes
        self.earlier, self.applies = base.outputs(hypotheses), classes[hypotheses.label]
        self.folds = torch.from_numpy(examples.folds[examples.row_groups])
        corrected = self._corrected(self.earlier.box)
        targets, right, _ = examples.judge(corrected)
        self.right, self.errors = right & self.applies, ((targets - boxes) / sides(boxes)).float()

        copies = len(examples.everything) / len(examples.frames)
        own = hypotheses.label[self.right].bincount(minlength=len(classes)) >= copies * LEAST_OWN_MATCHES
        own_classes, gate = torch.eye(len(classes), dtype=torch.bool)[:, own], torch.tensor(NEUTRAL_GATE)
        stage = Stage(classes, own_classes, tuple(WIDTHS), torch.zeros(0), [], [], gate)
        raw = stage.raw_inputs(hypotheses, self.earlier.logits)[self.applies]
        ranges = torch.stack([raw.mean(0), raw.std(0).clamp(min=0.1), raw.amin(0), raw.amax(0)])
        # Classes keep one scale, so that the prior holds a rare one closer to the pooled model than a common one.
        ranges[:2, sum(WIDTHS.values()) :] = torch.tensor([[0], [class_spread]])
        self.nothing = Trial(replace(stage, ranges=ranges), [gate] * FOLDS, corrected)  # it changes no number
        self.inputs = self.nothing.stage.inputs(hypotheses, self.earlier.logits)

    def boxes(self, recipe: Recipe) -> Trial:
        targets = torch.stack([self.errors, recipe.convention_share * self.earlier.doubts.float()], 1)
        rows = Rows(self._shown(recipe), self.earlier.box, targets, self.folds)
        layers = train(rows.where(self.right), box_loss, recipe)
        outputs = held_out_outputs(layers, rows).where(self.applies[:, None], self.earlier.box)
        stage = replace(self.nothing.stage, box=layers, convention_share=recipe.convention_share)
        return self._gated(Trial(stage, self.nothing.gates, self._corrected(outputs)))

    def scores(self, trial: Trial, recipe: Recipe) -> tuple[Trial, np.ndarray]:
        """With how far the loss of each hypothesis fell, where it was held out."""
        _, right, counted = self.examples.judge(trial.boxes)  # the score is the chance that the corrected box is right
        rows = Rows(self._shown(recipe), self.earlier.logits[:, None], right.float(), self.folds)
        layers = train(rows.where(counted & self.applies), score_loss, recipe)
        gains = score_loss(rows.earlier, rows.targets) - score_loss(held_out_outputs(layers, rows), rows.targets)
        return trial._replace(stage=replace(trial.stage, score=layers)), (gains * counted * self.applies).numpy()

    def centred(self, trial: Trial) -> Trial:
        """Shifts the scores to be right on average for what is published, which favours those that err high."""
        found = scored(self.held_out(trial))
        chances = found["score"]
        shift = float((found["hit"] - chances).sum() / (chances * (1 - chances)).sum())  # a step of Newton's method
        *hidden, (weights, biases) = trial.stage.score
        return trial._replace(stage=replace(trial.stage, score=[*hidden, (weights, biases + shift)]))

    def finish(self, trial: Trial) -> Trial:
        """The scores decide what is published, and the gate is for that."""
        return self._gated(trial) if trial.stage.box and trial.stage.score else trial

    def held_out(self, trial: Trial) -> Matches:
        return self.examples.match(self.examples.detect(self._blind(trial)))

    def _gated(self, trial: Trial) -> Trial:
        examples = self.examples
        ungated = trial._replace(gates=self.nothing.gates)
        found = examples.detect(self._blind(ungated))
        records = examples.match(found).found
        if trial.stage.convention_share:  # the gate reads the covariance without that term
            found = examples.detect(self._blind(ungated._replace(stage=replace(trial.stage, convention_share=0))))
        terms = torch.cat(
            [
                gate_terms(torch.from_numpy(one.boxes), torch.from_numpy(one.covariances), frame.evidence.size)
                for one, frame in zip(found, examples.frames)
            ]
        )
        ours = examples.scored_among(trial.stage.classes)
        usable, groups = records["hit"] & ours[records["class"]], examples.frame_groups[records["frame"]]
        distances = torch.from_numpy(records["gate_ratio"] * CHI2_95)

        earlier = self.earlier_gate

        def gate(rows: np.ndarray) -> Tensor:
            if not rows.any():
                return trial.stage.gate if earlier is None else earlier
            fitted = fit_gate(terms[rows], distances[rows], earlier)
            if earlier is None or self.may_narrow:
                return fitted
            return earlier + torch.eye(len(earlier))[0] * (terms[rows].float() @ (fitted - earlier)).mean().clamp(min=0)

        gates = [gate(usable & (examples.folds[groups] != fold)) for fold in range(FOLDS)]
        return Trial(replace(trial.stage, gate=gate(usable)), gates, trial.boxes)

    def _blind(self, trial: Trial) -> list[Calibration]:
        """For each fold, the calibration that never saw it."""
        stages = (
            replace(
                trial.stage, box=blind_to(trial.stage.box, fold), score=blind_to(trial.stage.score, fold), gate=gate
            )
            for fold, gate in enumerate(trial.gates)
        )
        return [replace(self.base, stages=(*self.base.stages, stage)) for stage in stages]

    def _shown(self, recipe: Recipe) -> Tensor:
        """The inputs, with zeros for the features that the recipe leaves out. The class is always shown."""
        shown = [name in recipe.features for name, width in WIDTHS.items() for _ in range(width)]
        return self.inputs * torch.tensor(shown + [True] * (self.inputs.shape[1] - len(shown)))

    def _corrected(self, outputs: Tensor) -> Tensor:
        return self.examples.boxes + box_gaussian(outputs)[0] * sides(self.examples.boxes)
