"""Finds weight files, and downloads the default one."""

import hashlib
import http.client
import logging
import os
import tempfile
import urllib.request
import zipfile
from pathlib import Path

import platformdirs
from rich.console import Console
from rich.progress import wrap_file

from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import DEFAULT_MODEL

log = logging.getLogger(__name__)
URL = "https://github.com/ultralytics/yolov5/releases/download/v6.0/yolov5s.pt"
SIZE = 14_698_491
SHA256 = "c3b140f32001a9eec4afa07120b3851eb1b6c2c7c7e7a4303af9eadfacbeb598"
_CHUNK = 2**16


class DownloadError(InputError):
    """The default weights could not be fetched."""


def models_folder() -> Path:
    return Path(os.environ.get("UQ_TTA_MODELS") or platformdirs.user_cache_path("uq_tta_ros")).expanduser()


def find_weights(name: str) -> Path:
    """A path as given, or else in the models folder. The default's bare name always means the models folder."""
    given, stored = Path(name).expanduser(), models_folder() / name
    if name != DEFAULT_MODEL and given.is_file():
        return given
    if stored.is_file() and (name != DEFAULT_MODEL or _is_whole(stored)):
        return stored
    if name != DEFAULT_MODEL:
        raise InputError(f"model: there is no file {name}, here or in {models_folder()}")
    if stored.is_file():
        log.warning("%s is damaged, so it is downloaded again", stored)
    download(stored)
    return stored


def _is_whole(path: Path) -> bool:
    """By its own checksums, since a user may have put another release's file in its place."""
    try:
        return zipfile.ZipFile(path).testzip() is None
    except (EOFError, NotImplementedError, ValueError, zipfile.BadZipFile):
        return False


def download(target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with urllib.request.urlopen(URL, timeout=20) as response:
            bar = wrap_file(response, SIZE, description=f"Downloading {target.name}", console=Console(stderr=True))
            with bar as stream:
                content = b"".join(stream.read(_CHUNK) for _ in range(SIZE // _CHUNK + 1))
        if hashlib.sha256(content).hexdigest() != SHA256:
            raise OSError("what arrived has the wrong SHA-256")
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, target.name)
            partial.write_bytes(content)
            partial.replace(target)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(
            f"cannot download {URL} ({error}); put that file in {target.parent}, or name other weights with --model"
        ) from None


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
