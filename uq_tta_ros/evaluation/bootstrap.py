"""95% intervals, from resampling whole groups of frames."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import Measures

LEAST_GROUPS = 5
_CELLS = 2**20  # weights that a thread holds at once
_ENOUGH_DETECTIONS, _ENOUGH_GROUPS = 50_000, 200  # to tell how much a figure varies


class Figure(NamedTuple):
    value: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, draws: np.ndarray) -> "Figure":
        """From the value on the data, followed by those on its resamples."""
        defined = draws[1:][np.isfinite(draws[1:])]
        if not np.isfinite(draws[0]):
            return cls(None, None)
        if len(defined) < max(1, len(draws) // 2):
            return cls(float(draws[0]), None)
        low, high = np.percentile(defined, [2.5, 97.5]).tolist()
        # Four hits out of four resample to the same value every time, which is ignorance and not certainty.
        return cls(float(draws[0]), (low, high) if high - low > 1e-9 else None)

    def text(self, digits: int = 3) -> str:
        if self.value is None:
            return "–"
        interval = " ({:.{n}f} to {:.{n}f})".format(*self.interval, n=digits) if self.interval else ""
        return f"{self.value:.{digits}f}{interval}"


class Bootstrap:
    """Draws the same resamples each time, so that the difference of two methods' draws is paired."""

    def __init__(self, groups: np.ndarray) -> None:
        count = int(groups.max()) + 1
        # Large sets have narrow intervals, for which fewer resamples do.
        resamples = 0 if count < LEAST_GROUPS else int(np.clip(10**6 // len(groups), 100, 1000))
        picks = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
        self.groups, self.weights = groups, np.vstack([np.ones(count), picks])  # of each group

    def draws(
        self, measure: Callable[[Matches, np.ndarray], Measures], matches: Matches, sample_as: Matches | None = None
    ) -> Measures:
        """The value on the data, followed by those on its resamples. To be paired, large runs must be sampled alike."""
        count = self.weights.shape[1]
        share = max(_ENOUGH_DETECTIONS / max(len((sample_as or matches).found), 1), _ENOUGH_GROUPS / count)
        if share > 0.5:
            return self._measured(measure, matches, self.weights)
        # The spread among a random share of the groups is that among all, over the square root of the share.
        chosen = np.less(np.random.default_rng(0).random(count), share)
        sample = matches.where("frame", np.flatnonzero(chosen[self.groups]))
        whole, some = self._measured(measure, matches, self.weights[:1]), self._measured(measure, sample, self.weights)
        return {
            name: np.append(value, value + (some[name][1:] - some[name][0]) * share**0.5)
            for name, value in whole.items()
        }

    def _measured(
        self, measure: Callable[[Matches, np.ndarray], Measures], matches: Matches, weights: np.ndarray
    ) -> Measures:
        rows = max(1, _CELLS // max(len(self.groups), len(matches.found)))

        def chunk(start: int) -> Measures:
            return measure(matches, weights[start : start + rows, self.groups])

        with ThreadPoolExecutor(4) as pool:
            parts = list(pool.map(chunk, range(0, len(weights), rows)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
