import json
import shutil

import pytest

from mrmend.core.errors import MrmendError
from mrmend.study import settings
from mrmend.study.remembered import MEMORY, Memory
from mrmend.study.session import Session


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a" / "study" / "scans").mkdir(parents=True)
    (tmp_path / "a" / "beside").mkdir()
    monkeypatch.chdir(tmp_path / "a" / "study")


def started(**given):
    session = Session(given, from_file=False, main=False)
    session.memory.remember(session.own)
    return session.study


def test_what_a_folder_remembers():
    Memory().remember(study := {"data": "/scans", "minutes": 5, "models": ["g2l"]})
    recall = Memory.read().recall
    assert recall({}, from_file=False) == (study, study)
    assert recall({"steps": 9}, False)[0] == {"data": "/scans", "steps": 9, "models": ["g2l"]}
    assert recall({"draws": 2}, from_file=True)[0] == {"data": "/scans", "draws": 2}
    assert recall({"data": "demo"}, from_file=False) == ({"data": "demo"}, {})


def test_a_better_default_retrains_nothing_until_it_is_asked_for(monkeypatch):
    first, packaged = started(data="scans"), settings.packaged_config
    better = {"steps": 9, "training": {"clip": 2.0}, "networks": {"unet": {"width": 24}}}
    better |= {"correct": {"suffixes": ["T2w"]}}
    monkeypatch.setattr(settings, "packaged_config", lambda: settings.merge(packaged(), better))
    for later in (started(), started(data="scans"), started(draws=2)):
        assert later.manifest("train", "unet", 128) == first.manifest("train", "unet", 128)
        assert later.settings["correct"]["suffixes"] == ["T2w"]
    assert started(data="../beside").settings["steps"] == 9
    assert started(data="scans").settings["steps"] == first.settings["steps"]
    assert started(defaults="latest").settings["steps"] == started().settings["steps"] == 9


@pytest.mark.parametrize(("data", "moved"), [("scans", "a/study"), ("../beside", "a")])
@pytest.mark.parametrize("format_version", [1, 2])
def test_a_moved_study_finds_its_scans_and_its_work(
    tmp_path, monkeypatch, data, moved, format_version
):
    first = started(data=data)
    if format_version == 1:
        MEMORY.write_text(
            json.dumps({"format_version": 1, "settings": {"data": first.settings["data"]}})
        )
    shutil.move(tmp_path / moved, tmp_path / "b")
    monkeypatch.chdir(tmp_path / "b" / ("study" if moved == "a" else ""))
    for later in (started(), started(data=data)):
        assert later.settings["data"] == str(tmp_path / "b" / data.lstrip("./"))
        assert later.jobs == first.jobs


@pytest.mark.parametrize(
    ("content", "cause"), [("{", "damaged"), ('{"format_version": 99}', "later mrmend")]
)
def test_a_memory_that_cannot_be_read_is_named(content, cause):
    MEMORY.write_text(content)
    with pytest.raises(MrmendError, match=cause):
        Memory.read()
