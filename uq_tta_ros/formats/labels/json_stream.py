"""Reads parts of a JSON file without loading it, since BDD100K's training labels are over 1 GB."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import blaming


class JsonStream:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = len(codecs.BOM_UTF8) if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0

    def is_list(self) -> bool:
        self._file.seek(self._start)
        _, event, _ = next(ijson.parse(self._file))
        return bool(event == "start_array")

    def items(self, prefix: str) -> Iterator[Any]:
        """The values at a place such as `images.item`, from the file's start."""
        self._file.seek(self._start)
        return iter(ijson.items(self._file, prefix, use_float=True))

    def first(self, prefix: str) -> Any:
        return next(self.items(prefix), None)


@contextmanager
def stream(path: Path, layout: str) -> Iterator[JsonStream]:
    with path.open("rb") as file, blaming(path, layout):
        try:
            yield JsonStream(file)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid JSON in UTF-8: {str(error).splitlines()[0]}") from None
