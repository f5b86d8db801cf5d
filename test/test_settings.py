import re

import pytest
import yaml
from conftest import ROOT

from uq_tta_ros import InputError
from uq_tta_ros.classes import choose_classes, confusable_classes
from uq_tta_ros.settings import NodeSettings, Settings, View
from uq_tta_ros.track_settings import TrackerNodeSettings

FIELDS = Settings.model_fields | NodeSettings.model_fields


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"method": "papr"}, "did you mean 'paper'"),
        ({"min_scor": 0.5}, "did you mean 'min_score'"),
        ({"min_score": 25}, "min_score: .*1, not 25"),
        ({"min_score": float("nan")}, "min_score"),
        ({"device": "gpu"}, "unknown device 'gpu'"),
        ({"classes": ""}, "classes"),
        ({"size": 8}, "too small"),
        ({"confusable": "person+bicycle"}, "never merged with a vehicle"),
        ({"confusable": "car,truck"}, "joined by"),
        ({"confusable": "car+bus,bus+truck"}, "only one group"),
        ({"views": "missing.yaml"}, "cannot read missing.yaml"),
        ({"views": [{}, {"zom": 2}]}, "views.2: .*did you mean 'zoom'"),
    ],
)
def test_a_bad_setting_gets_one_line_that_names_the_cause(given, cause):
    with pytest.raises(InputError, match=cause) as error:
        Settings.of(given)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_views_from_a_file_as_editors_save_it(tmp_path, encoding):
    file = tmp_path / "mes vues é.yaml"
    file.write_text("# vues\r\n- {}\r\n\r\n- zoom: 2\r\n  mirror: True\r\n", encoding=encoding)
    assert Settings.of({"views": file}).resolved_method().views == (View(), View(zoom=2, mirror=True))


def test_a_custom_model_publishes_all_its_classes_in_its_own_spelling():
    names = ("Car", "Truck", "Cone")
    assert choose_classes(("auto",), names) == names
    assert choose_classes(("cone",), names) == ("Cone",)
    assert confusable_classes(Settings(), names) == [["Car", "Truck"]]
    with pytest.raises(InputError, match="no class 'cones'"):
        choose_classes(("cones",), names)


def test_the_parameter_file_holds_every_default():
    listed = yaml.safe_load((ROOT / "config/detector.yaml").read_text())["/**"]["ros__parameters"]
    assert listed == {name: field.default for name, field in FIELDS.items()}


@pytest.mark.parametrize(
    ("page", "fields"), [("settings", FIELDS | View.model_fields), ("tracking", TrackerNodeSettings.model_fields)]
)
def test_the_docs_list_every_setting_as_the_code_declares_it(page, fields):
    rows = re.findall(r"^\| `(\w+)` \| `(.*)` \| (.*) \|$", (ROOT / f"docs/{page}.md").read_text(), re.MULTILINE)
    listed = {name: (yaml.safe_load(default), text) for name, default, text in rows}
    assert listed == {name: (field.default, field.description) for name, field in fields.items()}
