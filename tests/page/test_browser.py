"""The page as a user meets it, in a real browser."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from mrmend.core.ownership import is_sealed_page
from mrmend.page import page
from mrmend.page.page import Entry, Measure, write_page
from mrmend.page.ratings import Rating, read_ratings

pytestmark = pytest.mark.xdist_group("browser")

VERDICTS = ["bad", "doubtful", "good", "failed", "skipped"]
MEASURES = [
    Measure("motion", "The error from motion.", "", True, 0.03, 0.06, True),
    Measure("snr", "Signal to noise.", "", False, None, None, False),
]


def jpeg(grey):
    content = io.BytesIO()
    Image.new("L", (80, 60), grey).save(content, "JPEG")
    return content.getvalue()


def entry(scan, verdict="good", reasons=(), motion=0.01, snr=10.0):
    values = {"motion": motion, "snr": snr}
    pictures = {"mosaic": jpeg(100), "background": jpeg(30)}
    return Entry(scan, "12e34", verdict, "", list(reasons), values, pictures=pictures)


STUDY = [
    entry("c", "bad", ["motion"], np.float32(0.08), 9),
    replace(entry("a10", "doubtful", ["noise"], 0.01, 11), facts={"scanner": "Prisma"}),
    entry("a9", "good", [], 0.02, float("nan")),
    Entry("broken", "", "failed", "The file is cut short."),
]


@pytest.fixture
def show(tab, tmp_path):
    def show(entries=STUDY, ratings=None, name="quality.html", title="Title"):
        write_page(tmp_path / name, title, title, VERDICTS, MEASURES, entries, ratings or {})
        tab.goto((tmp_path / name).as_uri())

    return show


@pytest.fixture
def export(tab, tmp_path):
    def export():
        with tab.expect_download() as download:
            tab.keyboard.press("e")
        assert download.value.suggested_filename == "ratings.tsv"
        download.value.save_as(tmp_path / "ratings.tsv")
        return read_ratings(tmp_path / "ratings.tsv")

    return export


def keys(tab, names):
    for name in names.split():
        tab.keyboard.press(name)


def column(tab, number=1):
    return tab.locator(f"#rows .row > :nth-child({number})").all_text_contents()


def rated(tab):
    return column(tab, 3)


def grey_shown(tab):
    box = tab.locator("#stage").bounding_box()
    middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    shot = tab.screenshot(clip=middle | {"width": 2, "height": 2})
    return Image.open(io.BytesIO(shot)).convert("L").getpixel((0, 0))


def test_ratings_by_key_survive_a_reload_and_an_export(tab, show, export):
    show()
    keys(tab, "n")
    tab.keyboard.type('=bad, "ringing"')
    keys(tab, "Enter b j 1")
    assert tab.inner_text("#name") == "broken"
    assert tab.inner_text("#no-picture") == "The file is cut short."
    keys(tab, "u d")
    tab.reload()
    assert rated(tab) == ["bad", "doubtful", "good", ""]
    assert tab.inner_text("#progress") == "3 of 4 rated, 3 changes to export"
    assert export() == {
        "c": Rating("bad", '=bad, "ringing"', "12e34"),
        "a10": Rating("doubtful", "", "12e34"),
        "a9": Rating("good", "", "12e34"),
    }
    assert tab.inner_text("#progress") == "3 of 4 rated"


def test_a_held_key_rates_one_scan_and_a_shortcut_none(tab, show):
    show()
    keys(tab, "Control+b")
    for _ in range(3):
        tab.keyboard.down("g")
    assert rated(tab) == ["good", "", "", ""]


def test_a_rating_belongs_to_one_study_and_one_content(tab, show):
    show()
    keys(tab, "b g")
    show(name="other.html")
    assert rated(tab) == [""] * 4
    show([replace(STUDY[0], content="new"), *STUDY[1:]], {"c": Rating("bad", "", "12e34")})
    assert rated(tab) == ["", "good", "", ""]


def test_the_later_of_the_browser_and_the_file_wins(tab, show, export):
    show(ratings={"a9": Rating("good"), "elsewhere": Rating("bad", "kept", "ff")})
    keys(tab, "g g")
    filed = export()
    assert filed["elsewhere"] == Rating("bad", "kept", "ff")
    keys(tab, "x Home b")
    show(ratings=filed)
    assert rated(tab) == ["bad", "good", "", ""]
    expect(tab.locator("#notice")).to_be_hidden()
    show(ratings=filed | {"a10": Rating("doubtful")})
    assert rated(tab) == ["bad", "doubtful", "", ""]
    expect(tab.locator("#notice")).to_contain_text("changed elsewhere")


def test_it_works_without_storage(tab, show, export):
    tab.add_init_script(
        "Object.defineProperty(window, 'localStorage', {get() { throw new Error('blocked') }})"
    )
    show()
    keys(tab, "d")
    expect(tab.locator("#notice")).to_contain_text("not keeping your ratings")
    assert export()["c"].rating == "doubtful"


def test_sorting_and_filtering(tab, show):
    show()
    assert column(tab) == ["c", "a10", "a9", "broken"]
    tab.click("#headings >> text=scan")
    assert column(tab) == ["a9", "a10", "broken", "c"]
    tab.select_option("#order", label="By snr")
    assert column(tab) == ["a10", "c", "a9", "broken"]
    tab.click("#headings >> text=snr")
    assert column(tab) == ["c", "a10", "a9", "broken"]
    tab.select_option("#order", "")
    keys(tab, "t")
    assert column(tab, 5) == ["8.0%", "1.0%", "2.0%", ""]

    tab.click("#verdicts >> text=1 good")
    assert column(tab) == ["a9"]
    tab.click("#verdicts >> text=1 good")
    tab.select_option("#reason", "motion")
    assert column(tab) == ["c"]
    keys(tab, "b")
    tab.select_option("#reason", "")
    tab.select_option("#rated", "unrated")
    assert column(tab) == ["a10", "a9", "broken"]
    keys(tab, "/ p r i s m")
    assert column(tab) == ["a10"]
    keys(tab, "z Enter g u j")
    assert tab.inner_text("#count") == "0 of 4 scans"


def test_zoom_and_flicker(tab, show):
    pictures = STUDY[0].pictures | {"after": jpeg(200), "removed": jpeg(128)}
    show([replace(STUDY[0], pictures=pictures, after={"motion": 0.04}), *STUDY[1:]])
    expect(tab.locator(".measure").first).to_contain_text("8.0% → 4.0%")
    assert tab.locator(".measure").first.locator("line").count() == 4
    picture = tab.locator("img.shown")
    fitted = picture.bounding_box()
    tab.mouse.move(700, 300)
    tab.mouse.wheel(0, -400)
    expect(tab.locator("#stage")).to_have_class("zoomed")
    zoomed = picture.bounding_box()
    assert zoomed["width"] > 2 * fitted["width"]
    tab.mouse.down()
    tab.mouse.move(660, 300)
    tab.mouse.up()
    panned = picture.bounding_box()
    assert panned["x"] == pytest.approx(zoomed["x"] - 40, abs=1)

    for key, grey in [("f", 200), ("f", 100), ("r", 128)]:
        keys(tab, key)
        assert (grey_shown(tab), picture.bounding_box()) == (grey, panned)
    keys(tab, "v")
    assert (grey_shown(tab), picture.bounding_box()) == (30, fitted)
    tab.clock.install()
    tab.clock.pause_at(tab.evaluate("Date.now()") / 1000 + 60)
    keys(tab, "a")
    for moment in ("After", "Before", "After"):
        assert tab.inner_text("#moment") == moment
        tab.clock.run_for(600)
    keys(tab, "j")
    expect(tab.locator("#flicker")).to_be_hidden()
    assert picture.get_attribute("data-view") == "mosaic"


def test_odd_names_stay_text_and_come_back(tab, show, export, tmp_path):
    markup = "</script><!--<img src=x onerror=alert(1)>{{ 1 }}"
    names = [
        markup,
        "=1+1",
        "'=1",
        "a\tb\nc",
        ' two  "q" ',
        "é 脳 🧠",
        "e\u0301",
        "\udcff",
        "__proto__",
    ]
    texts = {"summary": markup, "notes": [markup], "marks": [markup], "facts": {markup: markup}}
    show([replace(entry(name, reasons=[markup]), **texts) for name in names], title=markup)
    assert tab.inner_text("#name") == tab.inner_text("h1") == markup
    keys(tab, "t" + " g" * len(names))
    assert tab.locator("img").count() == 2
    assert list(export()) == names
    assert not re.search(r'^"?=', (tmp_path / "ratings.tsv").read_text("utf-8"), re.MULTILINE)


def test_a_large_study_links_its_later_pictures(tab, show, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "EMBEDDED_BYTES", 10_000)
    picture = tmp_path / "pictures" / "a #1?%é.jpg"
    picture.parent.mkdir()
    picture.write_bytes(jpeg(77))
    show([replace(STUDY[0], scan=f"s{n}", pictures={"mosaic": picture}) for n in range(2000)])
    content = (tmp_path / "quality.html").read_bytes()
    assert is_sealed_page(content)
    assert tmp_path.name.encode() not in content
    assert tab.get_attribute("img.shown", "src").startswith("data:")
    keys(tab, "End")
    expect(tab.locator("#rows >> text=s1999")).to_be_in_viewport()
    assert len(column(tab)) < 50
    assert tab.get_attribute("img.shown", "src").startswith("pictures/")
    expect(tab.locator("img.shown")).to_have_js_property("naturalWidth", 80)

    picture.unlink()
    tab.reload()
    keys(tab, "End")
    expect(tab.locator("#no-picture")).to_contain_text("missing")


def test_an_empty_study(tab, show, export):
    show([])
    keys(tab, "g j u n f a")
    assert export() == {}
