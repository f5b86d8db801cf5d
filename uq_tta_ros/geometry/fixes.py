"""What one frame says of where each object's centre is: a sure direction, and a few guesses of how far."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.rows import Rows

ERRORS = ("scale", "depth", "across", "height")  # the first is the guess's own, and the others are the body's
TAIL = 6.0  # degrees of freedom of Student's t, since a box or its points may be another object's


@dataclass(eq=False)
class Fixes(Rows):
    """N objects, in the tracking frame. The first of the K guesses is the camera's, and the others are by points."""

    axis = -1

    known: np.ndarray  # (N,) where this is false, the others mean nothing
    origins: np.ndarray  # (3, N)
    rays: np.ndarray  # (3, N) from there, for each level metre
    axes: np.ndarray  # (3, 3, N) ahead, left and up
    sigmas: np.ndarray  # (3, N) of the centre within the body, along each of those
    reaches: np.ndarray  # (K, N) level metres
    variances: np.ndarray  # (K, N) of each reach
    chances: np.ndarray  # (K, N) of each guess, by this frame alone
    hidden: np.ndarray  # (N,) the share of its points that lie in the box of a nearer object too
    sizes: np.ndarray  # (3, N) height, width and length

    def fit(self, positions: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        """(M, K, N) each guess's chance times its density from above, if the object is at each of M positions.

        Those are (3, M, N), and their covariances (3, 3, M, N).
        """
        axes, own = self.axes[:2], self.sigmas**2
        along, across = np.einsum("ain,imn->amn", axes, positions - self.origins[:, None])
        spread = np.einsum("ain,bimn->abmn", axes, np.einsum("bjn,ijmn->bimn", axes, covariances))
        wide = spread[1, 1] + own[1]
        slant = spread[0, 1] / wide
        # Along the ray, given where it is across:
        gaps = (along - slant * across)[:, None] - self.reaches
        far = (spread[0, 0] - slant * spread[0, 1] + own[0])[:, None] + self.variances
        return self.chances * density(gaps**2 / far + (across**2 / wide)[:, None], far * wide[:, None], 2)

    def settle(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centres (3, N) of the likeliest guesses, and what one σ of each of `ERRORS` adds: (4, 3, N)."""
        reach = chances.argmax(0).choose(self.reaches)
        errors = np.concatenate([[self.rays * self.doubt(reach, chances)], self.axes * self.sigmas[:, None]])
        return self.origins + self.rays * reach, errors

    def doubt(self, reach: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """(N,) how far the truth is from that reach, as a root mean square."""
        return np.sqrt((chances * (self.variances + (self.reaches - reach) ** 2)).sum(0))


def density(squares: np.ndarray, determinants: np.ndarray, dimensions: int) -> np.ndarray:
    """But for a constant, from squared Mahalanobis lengths."""
    return (1 + squares / TAIL) ** (-(TAIL + dimensions) / 2) / np.sqrt(determinants)
