"""Imports Ultralytics offline, and undoes what that import does to the process."""

import os
from functools import cache
from types import ModuleType

import cv2
import numpy as np
import torch


@cache
def ultralytics() -> ModuleType:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    os.environ.setdefault("YOLO_VERBOSE", "false")
    threads, omp = (cv2.getNumThreads(), torch.get_num_threads()), os.environ.get("OMP_NUM_THREADS")
    with np.printoptions():
        import ultralytics.nn.modules
    if omp is None:
        os.environ.pop("OMP_NUM_THREADS", None)
    cv2.setNumThreads(threads[0])
    torch.set_num_threads(threads[1])
    return ultralytics
