import os
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("UQ_TTA_TEST_DATA", ROOT.parent / "shared")).resolve()

# A job started in the background ignores SIGINT, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1", "COLUMNS": "200"}
if (DATA / "weights").is_dir():
    os.environ["UQ_TTA_MODELS"] = str(DATA / "weights")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

CPU = ("--device", "cpu")
QUICK = (*CPU, "--model", "yolov5n.pt", "--method", "single")


def need(present, what):
    """In CI everything is there, so a missing thing is a failure. Elsewhere the test is skipped."""
    if not present:
        if os.environ.get("CI"):
            pytest.fail(f"needs {what}")
        pytest.skip(f"needs {what}", allow_module_level=True)


@pytest.fixture(scope="session")
def data():
    need((DATA / "weights").is_dir(), f"the real frames and weights in {DATA}; set UQ_TTA_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def files(data):
    return sorted((data / "bdd/check/images").iterdir())


@pytest.fixture(scope="session")
def street(data):
    """A frame with many objects."""
    return cv2.imread(str(data / "formats/tracking/images/b1c66a42-6f7d68ca/b1c66a42-6f7d68ca-0000001.jpg"))


@pytest.fixture(scope="session")
def folder(files, tmp_path_factory):
    """Six labelled frames, in a path as awkward as people's own."""
    path = tmp_path_factory.mktemp("frames") / "my données"
    path.mkdir()
    for file in files[:6]:
        shutil.copy(file, path)
    return path


@pytest.fixture(scope="session")
def labels(data):
    return data / "bdd/check/labels.json"


@pytest.fixture(scope="session")
def detector(data):
    """Makes each detector once."""
    from uq_tta_ros import Detector

    return cache(lambda **given: Detector(**{"device": "cpu"} | given))


@pytest.fixture(scope="session")
def exported(data, tmp_path_factory):
    """The default pipeline as one file."""
    from uq_tta_ros.fitting.export import export

    export(path := tmp_path_factory.mktemp("export") / "whole.onnx")
    return path


@pytest.fixture
def cli(capsys):
    """Runs `uq-tta` in this process, and returns what it printed."""
    from uq_tta_ros.cli import app

    def run(*arguments):
        app([str(argument) for argument in arguments], standalone_mode=False)
        return capsys.readouterr().out

    return run


def command(*arguments):
    return [sys.executable, "-m", "uq_tta_ros", *map(str, arguments)]


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **options)
