"""Runs `uq-tta` on a Ray cluster of two nodes, and kills a worker in the middle of a part. For a private network."""

import os
import subprocess
import sys
import time
from unittest import mock

import psutil

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
from ray.cluster_utils import Cluster


def reading_workers():
    for process in psutil.Process().children(recursive=True):
        try:
            if "_Remote" in process.cmdline()[0] and any(".mcap" in file.path for file in process.open_files()):
                yield process
        except (psutil.Error, IndexError):
            continue


with mock.patch("ray._private.node.Node.start_api_server"):
    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, num_gpus=0, object_store_memory=2**27, include_dashboard=False)
try:
    with subprocess.Popen([sys.executable, "-m", "uq_tta_ros", *sys.argv[1:], "--cluster", cluster.address]) as run:
        while run.poll() is None and not (workers := list(reading_workers())):
            time.sleep(0.05)
        time.sleep(0.3)
        workers[0].kill()
finally:
    cluster.shutdown()
sys.exit(run.returncode)
