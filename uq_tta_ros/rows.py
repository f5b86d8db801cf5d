"""Tables whose columns are arrays."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Self = TypeVar("Self", bound="Rows")


@dataclass(eq=False)
class Rows:
    """Each field has a row for each of N things."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: Self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def __add__(self: Self, other: Self) -> Self:
        return type(self)(**{name: np.concatenate([one, getattr(other, name)]) for name, one in vars(self).items()})
