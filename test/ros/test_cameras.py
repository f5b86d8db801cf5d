"""Several cameras on one node, and the node on an exported file."""

import threading
import time

import psutil
from made import assert_same, empty_scene
from rig import started, until

# isort: split
from sensor_msgs.msg import CameraInfo

from uq_tta_ros import Detector
from uq_tta_ros.formats.messages.detections import from_message
from uq_tta_ros.msg import UncertainDetectionArray

NAMES = ("front", "rear", "dead")


def test_each_camera_has_its_own_answers_and_holds_up_no_other(detector, street):
    topics = ",".join(f"{name}/image_raw" for name in NAMES)
    with started("-p", "device:=cpu", "-p", "method:=fast", "-p", f"cameras:={topics}") as rig:
        answers = {name: rig.listen(UncertainDetectionArray, f"uq_tta_detector/{name}/detections") for name in NAMES}
        front, rear = (rig.camera(topic=f"{name}/image_raw") for name in NAMES[:2])
        lens = [500.0, 0.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0]
        rig.camera(CameraInfo, "rear/camera_info").publish(CameraInfo(width=640, height=480, k=lens))
        time.sleep(0.3)
        for name, camera, image in (("front", front, street), ("rear", rear, street[200:680, 300:940])):
            rig.answers, expected = answers[name], detector().changed(method="fast")(image)
            found = from_message(rig.ask(camera, image), names=expected.names).detections
            assert_same(found, expected, but={"has_bearing", "azimuths", "elevations", "bearing_covariances"})
            assert len(found) and found.has_bearing.all() == (name == "rear")

        done = threading.Event()

        def flood():
            while not done.wait(0.003):
                rig.send(front, empty_scene())

        (flooding := threading.Thread(target=flood)).start()
        try:
            for shift in range(8):
                rig.ask(rear, street[200:680, shift : shift + 640])
        finally:
            done.set()
            flooding.join()
        # It takes turns with the flood, of which most is dropped.
        assert answers["front"].qsize() < 3 * 8 < int(rig.status(0)["dropped"])
        assert [rig.status(1)[key] for key in ("received", "answered", "dropped")] == ["9", "9", "0"]
        until(lambda: "no publisher on" in rig.status(2)["message"])
        assert answers["dead"].empty() and not rig.set("cameras", "other/image").successful


def test_the_node_runs_an_exported_file_without_loading_pytorch(exported, street):
    with started("-p", f"model:={exported}") as rig:
        answer, expected = rig.ask(rig.camera(), street), Detector(model=exported)(street)
        assert_same(from_message(answer, names=expected.names).detections, expected)
        assert answer.calibration == "general" and "ONNX Runtime" in rig.status()["device"]
        assert not any("libtorch" in part.path for part in psutil.Process(rig.process.pid).memory_maps())


def test_diagnostics_say_why_a_faster_path_does_not_run(data, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['openvino'] = None\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with started("-p", "device:=cpu", "-p", "model:=yolov5n.pt") as rig:
        assert "OpenVINO is not installed" in until(lambda: rig.status()["fallback"])
        assert "OpenVINO is not installed" in rig.log
