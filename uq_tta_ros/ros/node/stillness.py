"""Notices a camera that has stopped changing. Simulators do that too, so its frames are still answered."""

import numpy as np

_REPEATS = 4  # in a row


class Stillness:
    def __init__(self) -> None:
        self._image, self._stamp = np.zeros(0, np.uint8), -1
        self._same_pictures = self._late_stamps = 0

    def see(self, image: np.ndarray, stamp_ns: int) -> None:
        # A live sensor's noise already differs in one row, which saves comparing the rest.
        middle = slice(len(image) // 2, len(image) // 2 + 1)
        same = np.array_equal(image[middle], self._image[middle]) and np.array_equal(image, self._image)
        self._same_pictures = self._same_pictures + 1 if same else 0
        self._late_stamps = self._late_stamps + 1 if stamp_ns <= self._stamp else 0
        self._image, self._stamp = image, stamp_ns

    @property
    def warning(self) -> str:
        counts = {
            "Frozen: the picture does not change": self._same_pictures,
            "Stuck: the stamp does not advance": self._late_stamps,
        }
        return ". ".join(text for text, count in counts.items() if count >= _REPEATS)
