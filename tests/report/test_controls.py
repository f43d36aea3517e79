"""Getting about the report with a mouse and keys."""

import numpy as np
import pytest


def test_it_plays_scrubs_and_jumps_to_marks(show, full):
    report = show(full)
    facts = report.text("#facts")
    assert all(text in facts for text in ("720 frames", "4 points repaired", "20 unfamiliar"))
    report.click("Next repair")
    assert report.frame == 300
    assert "left_wrist moved 150 px" in report.text("#now")
    for keys, expected in [("r", 650), ("r", 300), ("d", 500), ("Shift+ArrowLeft", 490)]:
        assert report.press(keys) == expected
    report.page.click("#timeline")
    assert abs(report.frame - 360) <= 1
    report.page.keyboard.press("Space")
    report.page.evaluate(
        "async () => { while (player.moment <= 365) await new Promise(setTimeout); }"
    )
    report.click("Pause")
    assert report.frame == report.frame > 365
    report.page.click("#worst button")
    assert 300 <= report.frame <= 302


def test_every_repair_is_visited_with_its_individual_and_keypoint(show, triangle):
    new = triangle(60, individual=np.repeat(["one", "two"], 30), frame=np.tile(np.arange(30), 2))
    old = new.replace(positions=new.positions.copy())
    # One begins as another ends, one within another, and two together.
    stops = [(5, "one", "a"), (8, "one", "b"), (9, "two", "c"), (10, "one", "c"),
             (20, "one", "b"), (20, "two", "a")]  # fmt: skip
    for size, (frame, who, keypoint) in enumerate(stops):
        row = frame + 30 * (who == "two")
        old.positions[row : row + 3, "abc".index(keypoint), 1] += 60 - 5 * size
    report = show(observed=old, repaired=new)

    def after(keys):
        return report.press(keys), report.chosen("#individual"), report.chosen(".chart select")[0]

    assert [after("r") for _ in stops] == stops
    assert "repair 6 of 6" in report.text("#now h2")
    assert [after("Shift+R") for _ in stops] == [*stops[-2::-1], stops[-1]]


def test_an_absent_individual_is_gone_to_and_nobody_stands_in(show, full):
    report = show(full)
    report.go(50)
    report.page.get_by_label("Individual").select_option("passer-by")
    assert report.frame == 100
    assert "°" in report.text(".readout")
    report.go(200)
    assert report.text(".readout") == "passer-by is not in this frame"
    assert report.text("#now").endswith("passer-by is not in this frame. Go to frame 129")
    assert not len(report.painted(1, "hypothesis"))
    report.click("Go to frame")
    assert report.frame == 129


def test_choosing_a_specimen_goes_to_it_and_stepping_names_the_next(show, triangle):
    report = show(observed=triangle(4, fps=None, individual=np.array([*"pqrs"])))
    report.page.get_by_label("Individual").select_option("r")
    assert report.frame == 2
    assert (report.press("ArrowRight"), report.chosen("#individual")) == (3, "s")


@pytest.mark.parametrize("names", [["small", "large"], None])
def test_a_click_chooses_a_body_and_plots_the_keypoint(show, triangle, names):
    pair = triangle(
        4, fps=None, image=np.array([*"pqpq"]), individual=names and np.repeat(names, 2)
    )
    pair.positions[2:] = 2 * pair.positions[2:] + 100
    report = show(observed=pair)
    first, other, x = ("large", "small", 200) if names else ("body 1", "body 2", 504)
    assert first in report.text("#now h2")
    report.page.mouse.click(*report.points(0, body=0)[1])
    assert other in report.text("#now h2")
    assert f"b · {other}" in report.text("#tip")
    assert report.text(".readout").startswith(f"x {x}")


def test_the_frame_box_always_ends_on_the_frame_that_is_shown(show, triangle):
    report = show(observed=triangle(100))
    for typed, key, expected in [("9999", "Enter", 99), ("9999", "Tab", 99), ("40", "Enter", 40),
                                 ("", "Enter", 40), ("x", "Tab", 40),
                                 ("7", "Escape", 40)]:  # fmt: skip
        report.page.fill("#frame", typed)
        assert report.press(key) == expected
        assert f"Frame {expected} " in report.text("#now h2")


def test_keys_drive_the_player_after_any_menu_or_the_frame_box(show, full):
    report = show(full)
    for control in report.page.locator("select, input").all():
        control.focus()
        choice, frame = control.evaluate("menu => menu.selectedIndex"), report.frame
        assert report.press("ArrowRight") == frame + 1
        control.focus()
        report.page.keyboard.press("Space")
        assert report.page.evaluate("player.isPlaying")
        report.press("Space")
        assert control.evaluate("menu => menu.selectedIndex") == choice


@pytest.mark.parametrize("is_lifted", [True, False])
def test_every_listed_key_does_something(show, full, story, is_lifted):
    report = show(full) if is_lifted else show(observed=story.observed, repaired=story.repaired)
    report.page.mouse.move(0, 0)
    listed = " ".join(report.page.locator("#keys dt").all_inner_texts()).split()
    assert ("B" in listed, "H" in listed) == (is_lifted, is_lifted)
    report.go(301)
    pictures = "[...document.querySelectorAll('.stage canvas')].map((c) => c.toDataURL()).join()"
    for key in sorted(listed, key=lambda key: key in "RDEN"):  # first those that stay on the repair
        if len(key) == 1 and key.isascii():
            before = report.value(pictures)
            report.press(key.lower())
            assert report.value(pictures) != before, key


@pytest.mark.parametrize("view", [0, 1])
def test_the_wheel_zooms_on_the_pointer(show, full, view):
    report = show(full)
    before = report.points(view)
    pointer = before[before[:, 1].argmax()].round() + np.array([60, 0])
    report.page.mouse.move(*pointer)
    report.page.mouse.wheel(0, -200)
    report.page.wait_for_timeout(50)
    after = report.points(view)
    growth = np.ptp(after[:, 1]) / np.ptp(before[:, 1])
    assert growth > 1.3
    np.testing.assert_allclose(after - pointer, growth * (before - pointer), atol=1)


def test_follow_and_a_jump_bring_the_body_back_after_a_drag(show, full):
    report = show(full)
    left, top, width, height = report.box("figure canvas")

    def is_in_view():
        return (
            (report.points(0) > (left, top)) & (report.points(0) < (left + width, top + height))
        ).all(1)

    for bring_back, test in [
        (lambda: report.click("Follow"), np.all),
        (lambda: report.press("r"), np.any),
    ]:
        report.drag((left + 5, top + 5), (left + 900, top + 5))
        assert not is_in_view().any()
        bring_back()
        assert test(is_in_view())
