"""Tables whose columns are arrays."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

Self = TypeVar("Self", bound="Rows")


@dataclass(eq=False)
class Rows:
    """Each field has a row for each of N things, along `axis`. It is an array, or a table of its own.

    Tables of small vectors and matrices put N last, where NumPy is quicker and where it broadcasts by itself.
    """

    axis: ClassVar[int] = 0

    def __len__(self) -> int:
        return next(iter(vars(self).values())).shape[self.axis]

    def __getitem__(self: Self, rows: np.ndarray | slice) -> Self:
        return self.take(np.arange(len(self))[rows], self.axis)

    def take(self: Self, indices: np.ndarray, axis: int) -> Self:
        return type(self)(*[column.take(indices, axis) for column in vars(self).values()])

    def __setitem__(self: Self, rows: np.ndarray, other: Self) -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values()):
            ours.swapaxes(0, self.axis)[rows] = theirs.swapaxes(0, self.axis)

    def __add__(self: Self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values())
        return type(self)(*[a + b if isinstance(a, Rows) else np.concatenate((a, b), self.axis) for a, b in pairs])
