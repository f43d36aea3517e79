"""The report on screens of every size, under fingers, in Firefox, and in a notebook."""

import io
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from posekin import write
from posekin.report.assets import colour

PHONE = {"size": (390, 720), "touch": True}

# Controls, headings and canvases that overlap, leave their card, or cut off their own text.
CLASHES = """() => {
    const parts = [...document.querySelectorAll(
        "h1, #facts li, :is(#player, #charts) :is(button, select, input, canvas, h2, small, .key)"
    )].filter((part) => part.checkVisibility());
    const box = (part) => part.getBoundingClientRect();
    const overlap = (a, b) => Math.min(
        Math.min(a.right, b.right) - Math.max(a.left, b.left),
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    const name = (part) => part.outerHTML.slice(0, 90);
    return parts.flatMap((part, i) => {
        const [own, card] = [box(part), box(part.closest(".card, main"))];
        const isCut = own.left < card.left || own.right > card.right || own.bottom > card.bottom
            || (part.matches("button, small") && part.scrollHeight + part.scrollWidth
                > part.clientHeight + part.clientWidth + 2);
        const others = parts.slice(i + 1)
            .filter((other) => !part.contains(other) && overlap(own, box(other)) > 1.5);
        return [...(isCut ? [name(part)] : []), ...others.map((other) => name(part) + name(other))];
    });
}"""


@pytest.mark.parametrize(
    ("size", "touch"),
    [
        ((1440, 860), False),
        ((1000, 600), False),
        ((720, 400), False),  # a laptop at 200 %
        ((768, 1024), True),
        ((390, 720), True),
        ((375, 553), True),
        ((667, 375), True),
    ],
)
def test_the_player_fits_one_screen_and_everything_can_be_reached(show, full, size, touch):
    report = show(full, size=size, touch=touch)
    for view in (0, 1):
        report.value(f"player.change(() => player.view = player.views[{view}])")
        assert report.value(CLASHES) == []
        for part in ("h1", "figure canvas", "#play", "#timeline", "#jumps"):
            left, top, width, height = report.box(part)
            assert 0 <= left < left + width <= size[0], part
            assert 0 <= top < top + height <= size[1], part
        assert report.box("figure canvas")[3] >= 170
    assert report.value("document.documentElement.scrollWidth") <= size[0]
    for part in ("#facts", "#now h2", ".chart:last-child canvas", "#worst button", "#keys dd"):
        element = report.page.locator(part).last
        element.scroll_into_view_if_needed()
        assert -1 <= element.bounding_box()["y"] < size[1], part


def test_no_curve_runs_under_an_axis_label(show, full):
    report = show(full)
    curves = np.concatenate([report.painted(0, side, ".chart") for side in ("left", "right")])
    labels = report.painted(0, "quiet", ".chart")
    labels = labels[report.picture(0, ".chart")[labels[:, 1], labels[:, 0], 3] > 0.7]
    assert len(labels) > 100
    assert ((labels[:, 0] < curves[:, 0].min()) | (labels[:, 1] > curves[:, 1].max())).all()


def fingers(report, starts, stops):
    """Move each finger in a line, as the screen would report it."""
    session = report.page.context.new_cdp_session(report.page)
    for step, places in enumerate(np.linspace(starts, stops, 6)):
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    report.page.wait_for_timeout(120)  # so that it is no fling
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("part", ["figure canvas", "#timeline"])
def test_an_upright_swipe_scrolls_and_does_nothing_else(show, full, part):
    report = show(full, **PHONE)
    left, top, width, height = report.box(part)
    start, before = np.array([left + width / 2, top + height - 10]), report.points(1)
    fingers(report, [start], [start - (0, 200)])
    scrolled = report.value("scrollY")
    assert scrolled > 100
    np.testing.assert_allclose(report.points(1) + np.array([0, scrolled]), before, atol=1)


def test_a_pinch_zooms_between_the_fingers_and_a_swipe_turns(show, full):
    report = show(full, **PHONE)
    before, middle, apart = report.points(1), np.array([150, 250]), np.array([[-30, -20], [30, 20]])
    fingers(report, middle + apart, middle + 2 * apart)
    np.testing.assert_allclose(report.points(1) - middle, 2 * (before - middle), atol=4)
    yaw = report.value("player.view.camera.yaw")
    fingers(report, [[100, 200]], [[250, 200]])
    assert report.value("player.view.camera.yaw") < yaw - 0.5


def test_a_tap_shows_values(show, full, story):
    report = show(full, **PHONE)
    report.page.touchscreen.tap(*report.points(1)[story.lifted.keypoints.index("left_wrist")])
    assert "left_wrist · walker" in report.text("#tip")
    assert "(90 %)" in report.text("#tip")
    report.page.locator(".chart canvas").first.tap()
    assert f"Frame {report.frame} " in report.text("#tip")
    assert report.text(".readout") in report.text("#tip")


def test_it_works_in_firefox(full, tmp_path):
    driver = pytest.importorskip("marionette_driver")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox on PATH")
    (path := tmp_path / "report.html").write_text(full, encoding="utf-8")
    firefox = driver.marionette.Marionette(
        bin=program, headless=True, gecko_log=str(tmp_path / "log")
    )

    def until(condition):
        driver.Wait(firefox, timeout=60).until(lambda _: value(condition), message=condition)

    def value(expression):
        return firefox.execute_script(
            f"const $ = (s) => document.querySelector(s); return {expression}"
        )

    try:
        firefox.start_session()
        firefox.navigate(path.as_uri())
        until("$('#now h2')")
        firefox.find_element("css selector", "[aria-label='Next repair']").click()
        until("$('#now').innerText.includes('left_wrist') && $('#frame').value == 300")
        assert value(f"({CLASHES})()") == []
        firefox.find_element("id", "speed").send_keys(driver.keys.Keys.ARROW_RIGHT)
        until("$('#frame').value == 301")
        assert value("$('#speed').value") == "1"
        firefox.find_element("id", "play").click()
        until("$('#frame').value > 304")
        pixels = imread(io.BytesIO(firefox.screenshot(format="binary")))[..., :3]
        assert (np.abs(pixels - to_rgb(colour("left"))) < 0.06).all(axis=2).sum() > 500
    finally:
        firefox.cleanup()


def test_it_works_as_the_output_of_a_jupyter_cell(show, story, tmp_path):
    pytest.importorskip("ipykernel")
    write(story.repaired, path := tmp_path / "poses.npz")
    messages = []
    with pytest.importorskip("jupyter_client.manager").run_kernel() as kernel:
        cell = f"import posekin\nposekin.read({str(path)!r})"
        kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
    (result,) = (m["content"]["data"] for m in messages if m["msg_type"] == "execute_result")
    report = show(f"<!doctype html><meta charset=utf-8>{result['text/html']}", size=(900, 760))
    report.click("Next repair")
    assert report.frame == 300
    assert "left_wrist" in report.text("#now")
    assert len(report.painted(0, "left")) > 50
    assert report.value(CLASHES) == []
    assert report.press("ArrowRight") == 301
