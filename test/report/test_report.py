import json
import os
import shutil

import cv2
import numpy as np
import pytest
from conftest import need
from made import detections, record

from uq_tta_ros.formats.jsonl import to_line
from uq_tta_ros.formats.result import Result

MARKUP = "<img src=x onerror=alert(1)> $a^ & <b>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    binary, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    need(binary and driver, "chromium and chromedriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = "headless disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    for flag in [
        *flags.split(),
        f"user-data-dir={tmp_path_factory.mktemp('browser')}",
        *["no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def make_report(cli, folder, stated_variance):
    """Boxes with errors of σ 2, and names full of markup."""
    rng, lines, labels = np.random.default_rng(0), [], []
    (folder / "images").mkdir()
    for index in range(40):
        name, boxes = f"{MARKUP}{index}.png", [np.array([left, 10, left + 50, 60]) for left in range(0, 600, 60)]
        cv2.imwrite(str(folder / "images" / name), np.full((80, 700, 3), 90, np.uint8))
        found = [record((box + rng.normal(0, 2, 4)).tolist(), 0.9, MARKUP, stated_variance) for box in boxes]
        lines.append(to_line(Result(name, 0, 700, 80, detections(*found)), {"classes": [MARKUP]}))
        objects = [
            {"category": MARKUP, "box2d": dict(zip(("x1", "y1", "x2", "y2"), box.tolist()))}
            for box in [*boxes[1:], boxes[0] + [600, 0, 600, 0]]
        ]
        labels.append({"name": name, "attributes": {"weather": MARKUP}, "labels": objects})
    (folder / "a.jsonl").write_text("".join(lines))
    (folder / "labels.json").write_text(json.dumps([*labels, {"name": MARKUP, "labels": None}]))
    return cli(
        "evaluate",
        folder / "a.jsonl",
        "--labels",
        folder / "labels.json",
        "--out",
        folder,
        "--images",
        folder / "images",
    )


@pytest.mark.parametrize(
    ("variance", "words"), [(4, "can be trusted"), (1, "too narrow"), (40, "wider than they need")]
)
def test_the_verdict_follows_the_truth(cli, tmp_path, variance, words):
    assert words in make_report(cli, tmp_path, variance)


def test_the_page_in_a_browser(cli, browser, tmp_path):
    make_report(cli, tmp_path, 4)
    browser.get((tmp_path / "report.html").as_uri())
    assert "can be trusted" in browser.find_element("id", "verdict").text
    for place in ("metrics", "gallery", "settings"):
        assert MARKUP in browser.find_element("id", place).text
    pictures = browser.execute_script("return [...document.images].map(i => [i.src.slice(0, 5), i.naturalWidth > 0])")
    assert pictures == [["data:", True]] * 21
    assert (
        "labels.json" in browser.find_element("id", "data").text
        and "found 9" in browser.find_element("id", "classes").text
    )
    assert_fits(browser)


def assert_fits(browser):
    for width in (1366, 375):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert not browser.get_log("browser")


def test_the_other_pages_in_a_browser(cli, browser, tmp_path):
    make_report(cli, tmp_path, 4)
    images, lines = ("--images", tmp_path / "images"), (tmp_path / "a.jsonl").read_text().splitlines()
    fewer = [json.dumps(line | {"detections": line["detections"][:6]}) + "\n" for line in map(json.loads, lines)]
    (tmp_path / "b.jsonl").write_text("".join(fewer))
    cli("evaluate", tmp_path / "a.jsonl", "--out", tmp_path / "alone", *images)
    both = tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--labels", tmp_path / "labels.json"
    cli("compare", *both, "--out", tmp_path / "both", *images)
    for folder, words in (("alone", "40 frames hold 400 detections"), ("both", "B misses more of the objects")):
        browser.get((tmp_path / folder / "report.html").as_uri())
        assert (
            words in browser.find_element("id", "verdict").text and MARKUP in browser.find_element("id", "gallery").text
        )
        assert_fits(browser)
