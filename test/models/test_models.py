import http.server
import os
import threading
import zipfile
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from made import assert_same, untrained

from uq_tta_ros import Detector, InputError, weights
from uq_tta_ros.classes import choose_classes, confusable_classes
from uq_tta_ros.core.pipeline import Decoding
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.core.views import Canvas
from uq_tta_ros.models import load_model
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.settings import METHODS, Method, Settings

IMAGES = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))
GREY = torch.from_numpy(np.stack([cv2.cvtColor(one.permute(1, 2, 0).numpy(), cv2.COLOR_RGB2GRAY) for one in IMAGES]))[
    :, None
]


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        *((name, {}) for name in ("yolov5n", "yolov8n", "yolo11n", "yolo26n")),
        *((name, {}) for name in ("yolov8n-seg", "yolo11n-pose", "yolo26n-seg", "yolo26n-pose")),
        *((name, {"fused": True}) for name in ("yolov8n", "yolov9t", "yolo11n")),
        ("yolo11n", {"channels": 1}),
    ],
)
def test_boxes_and_scores_before_nms_equal_ultralytics_own(tmp_path, architecture, options):
    theirs = untrained(f"{architecture}.yaml", tmp_path / "best.pt", **options)
    ours, head = load_model(str(tmp_path / "best.pt")), theirs.model[-1]
    with torch.no_grad():
        if not ours.redundant:
            head.end2end = True
        raw = theirs(GREY if "channels" in options else IMAGES)[1]
        head.xyxy = True
        expected = head._inference(raw.get("one2one", raw)).mT.flatten(0, 1)[:, :7]
    decoding = Decoding(Canvas(96, 64), 0.0, lambda features: features, Exact())
    (boxes,), (scores,), _ = ours.decode([output[None] for output in ours.network(IMAGES)], decoding)
    assert (ours.names, ours.size, ours.redundant) == (("cone", "car", "truck"), 160, "26" not in architecture)
    assert (expected[:126, 4:] / expected[126:, 4:] - 1).abs().max() > 0.05
    torch.testing.assert_close(boxes, expected[:, :4], atol=0.01, rtol=1e-4)
    torch.testing.assert_close(scores, expected[:, 4:], atol=0, rtol=1e-3)


@pytest.mark.parametrize("architecture", ["yolov8n.yaml", "yolo26n.yaml"])
def test_each_method_and_the_fast_path_run_an_ultralytics_model(tmp_path, monkeypatch, architecture):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    untrained(architecture, tmp_path / "best.pt")
    image = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    make = partial(Detector, model=tmp_path / "best.pt", device="cpu", precision="full")
    plain, fast, every_box = make(runtime="eager"), make(runtime="openvino"), METHODS["output-redundancy"]
    torch.testing.assert_close(
        fast.plan.candidates(image, every_box).scores, plain.plan.candidates(image, every_box).scores, rtol=0.01, atol=0
    )
    for method in METHODS:
        if "26" in architecture and "redundancy" in method:
            with pytest.raises(InputError, match=f"method {method} needs many boxes"):
                fast.changed(method=method)
        else:
            assert not fast.changed(method=method, min_score=0, blind_check=False)(image).calibrated.any()


class RunsCode:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


def test_a_checkpoint_that_would_run_code_is_refused_unrun(tmp_path):
    torch.save({"model": RunsCode(tmp_path / "ran")}, tmp_path / "bad.pt")
    with pytest.raises(InputError, match=r"would run \w+\.mkdir"):
        load_model(str(tmp_path / "bad.pt"))
    assert not (tmp_path / "ran").exists()


def test_files_that_are_not_detectors_are_refused_by_cause(tmp_path):
    tasks, file = ultralytics().nn.tasks, tmp_path / "model.pt"

    def refused(cause):
        with pytest.raises(InputError, match=cause):
            load_model(str(file))

    refused("there is no file")
    torch.save({"model": tasks.ClassificationModel("yolov8n-cls.yaml", verbose=False)}, file)
    refused("not a box detector.*Classify")
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    refused("truncated")
    file.write_bytes(whole[:2_000_000] + bytes(500) + whole[2_000_500:])
    refused("damaged")
    torch.save(torch.nn.Linear(2, 2).state_dict(), file)
    refused("not a YOLO detector")
    file.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    refused("Git LFS pointer")
    file.write_text("<html>Not found</html>")
    refused("not a PyTorch checkpoint")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a folder in place of the makers' site, with an empty models folder."""
    (tmp_path / "site").mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        monkeypatch.setattr(weights, "URL", f"http://127.0.0.1:{site.server_port}/yolov5s.pt")
        monkeypatch.setenv("UQ_TTA_MODELS", str(tmp_path / "models"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "site/yolov5s.pt"
        site.shutdown()


def test_the_default_weights_are_downloaded_once(data, server, tmp_path):
    server.symlink_to(data / "weights/yolov5s.pt")
    assert weights.sha256(weights.find_weights("yolov5s.pt")) == weights.SHA256
    server.unlink()
    assert [weights.find_weights("yolov5s.pt")] == list((tmp_path / "models").iterdir())


def test_damaged_default_weights_are_downloaded_again(data, server, tmp_path):
    server.symlink_to(data / "weights/yolov5s.pt")
    stored = weights.find_weights("yolov5s.pt")
    stored.write_bytes(stored.read_bytes()[:9_000_000] + bytes(99) + stored.read_bytes()[9_000_099:])
    assert weights.sha256(weights.find_weights("yolov5s.pt")) == weights.SHA256


def test_a_damaged_converted_network_is_made_again(data, street, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    make = partial(Detector, device="cpu", model="yolov5n.pt", runtime="openvino")
    expected, (cached,) = make()(street), tmp_path.glob("*/openvino*")
    whole = cached.read_bytes()
    cached.write_bytes(whole[:3_000_000] + bytes(999) + whole[3_000_999:])
    assert_same(make()(street), expected)
    assert zipfile.ZipFile(cached).testzip() is None


@settings(max_examples=15)
@given(share=st.floats(0, 1), cut=st.booleans())
def test_damaged_weights_fail_clearly_or_are_right(data, tmp_path, share, cut):
    whole = (data / "weights/yolov5n.pt").read_bytes()
    at = int(share * len(whole))
    (tmp_path / "a.pt").write_bytes(whole[:at] + (b"" if cut else bytes(20) + whole[at + 20 :]))
    try:
        damaged = load_model(str(tmp_path / "a.pt"))
    except InputError:
        return
    torch.testing.assert_close(damaged.state_dict(), load_model("yolov5n.pt").state_dict())


@pytest.mark.parametrize(("content", "cause"), [(None, "404"), (b"something else", "wrong SHA-256")])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, content, cause):
    if content:
        server.write_bytes(content)
    with pytest.raises(InputError, match=f"{weights.URL}.*{cause}.*{tmp_path}/models.*--model"):
        weights.find_weights("yolov5s.pt")
    assert not list((tmp_path / "models").iterdir())


@pytest.fixture(scope="module")
def tiny_detr(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    small = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    labels = {0: "N/A", 1: "cone", 2: "car"}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=6, id2label=labels, **small)
    model = transformers.DetrForObjectDetection(config).eval()
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 128})
    path = tmp_path_factory.mktemp("detr")
    model.save_pretrained(path)
    processor.save_pretrained(path)
    return path, model, processor


def test_a_hugging_face_detector_gives_its_librarys_boxes(tiny_detr):
    path, model, processor = tiny_detr
    image = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    with torch.no_grad():
        output = model(**processor(images=image[..., ::-1].copy(), return_tensors="pt"))
    expected = processor.post_process_object_detection(output, threshold=0, target_sizes=[(96, 128)])[0]
    detector = Detector(model=path, device="cpu", method="single")
    found = detector.plan.candidates(image)
    assert detector.plan.model.names == ("cone", "car")
    torch.testing.assert_close(found.boxes[0].float(), expected["boxes"], atol=0.01, rtol=0)
    torch.testing.assert_close(found.scores[0], output.logits[0].softmax(1)[:, 1:3], atol=1e-4, rtol=0)
    voted = detector.changed(method="balanced", min_score=0, blind_check=False)(image)
    assert len(voted) and not voted.calibrated.any()


@pytest.mark.parametrize(
    ("family", "stride", "options"), [("LwDetr", 64, {"projector_scale_factors": [1.0]}), ("RfDetr", 56, {})]
)
def test_detectors_with_windows_get_sides_that_fit_them(tmp_path, family, stride, options):
    transformers = pytest.importorskip("transformers")
    config = getattr(transformers, f"{family}Config")(num_queries=6, group_detr=1, decoder_layers=1, **options)
    getattr(transformers, f"{family}ForObjectDetection")(config).save_pretrained(tmp_path)
    transformers.DetrImageProcessor(size={"height": 224, "width": 224}).save_pretrained(tmp_path)
    detector = Detector(model=tmp_path, device="cpu", method="single")
    assert detector.plan.model.stride == stride
    assert detector.plan.candidates(np.zeros((90, 160, 3), np.uint8), Method(selection=0)).boxes.shape[2:] == (4,)


def test_cocos_classes_are_known_by_their_other_spelling(detector):
    names = tuple(name.replace("motorcycle", "motorbike") for name in detector().plan.model.names)
    assert choose_classes(("auto",), names) == ("person", "bicycle", "car", "motorbike", "bus", "truck")
    assert ["bicycle", "motorbike"] in confusable_classes(Settings(), names)


@pytest.mark.parametrize("chosen", [{"method": "mc-dropout"}, {"method": "output-redundancy"}, {"runtime": "openvino"}])
def test_what_a_hugging_face_detector_cannot_do_is_refused_by_name(tiny_detr, chosen):
    with pytest.raises(InputError, match=chosen.get("method", "only with runtime eager")):
        Detector(model=tiny_detr[0], device="cpu", **chosen)


def test_only_the_demo_swaps_the_model_when_the_download_fails_and_it_says_so(
    cli, server, tiny_detr, tmp_path, monkeypatch
):
    import rig  # noqa: F401  skips without ROS

    monkeypatch.setattr("uq_tta_ros.ros.harness.demo.SPARE_MODEL", str(tiny_detr[0]))
    printed = cli("demo", "--out", tmp_path / "out", "--device", "cpu")
    assert "NOT THE DEFAULT MODEL" in printed and weights.URL in printed and (tmp_path / "out/bus.jpg").exists()
    with pytest.raises(InputError, match="cannot download"):
        cli("detect", tmp_path / "out", "--out", tmp_path / "a.jsonl")
