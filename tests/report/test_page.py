"""What the report says and draws, in headless Chromium."""

import re

import numpy as np
import pytest

from posekin import InputError, Poses
from posekin.body.angles import joint_angles
from posekin.repair.changes import REASONS, Changes
from posekin.report import contents
from posekin.report.packing import Channel, pack
from posekin.report.page import write_report

HOSTILE = '</script><img src=x onerror=alert(1)><!--<script>"&amp;${x}$style\u2028'


def changes(old, new, reason):
    cells = np.nonzero((old.positions != new.positions).any(axis=2))
    reasons, severity = np.full(len(cells[0]), REASONS.index(reason)), np.ones(len(cells[0]))
    return Changes(*cells, old.positions[cells], new.positions[cells], reasons, severity)


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text.replace("−", "-"))]


def test_the_page_unpacks_what_was_packed(show, triangle):
    rng = np.random.default_rng(0)
    channels = {"zeros": Channel(np.zeros((5, 2))), "absent": Channel(np.full(5, np.nan))}
    for digits in range(9):
        values = rng.uniform(-5, 5, (3, 2, 40)).T * 10**digits * 0.01
        values[rng.random(values.shape) < 0.2] = np.nan
        channels[str(digits)] = Channel(values, 0.01, smooth=bool(digits % 2))
    unpacked = show(observed=triangle(2)).page.evaluate(
        """async (packed) => Object.entries((await Table.open(packed)).columns())
            .map(([name, values]) => [name, [...values]])""",
        pack(channels),
    )
    assert len(unpacked) == len(channels)
    for name, values in unpacked:
        np.testing.assert_allclose(values, channels[name].values.ravel(), rtol=0, atol=0.00501)


def test_an_angle_has_its_side_and_interval_at_the_playhead_and_under_the_pointer(
    show, full, story
):
    report, angles = show(full), joint_angles(story.lifted)
    columns = [angles.names.index(f"{side}_elbow_flexion") for side in ("left", "right")]
    expected = np.stack([angles.degrees, angles.low, angles.high], axis=2)[:, columns]
    report.go(507)
    report.page.get_by_label("What to plot").first.select_option("Elbow flexion")
    shown = report.text(".readout")
    assert re.fullmatch(r"left \d+° \(\d+ to \d+\) right \d+° \(\d+ to \d+\)", shown)
    np.testing.assert_allclose(numbers(shown), expected[507].ravel(), atol=0.7)
    assert "90 % intervals" in report.text(".chart small")
    assert "Unlike anything in the library" in report.text("#now")

    left, top, width, height = report.box(".chart canvas")
    assert height > 100
    report.page.mouse.move(left + 0.8 * width, top + height / 2)
    heading, _, values = report.text("#tip").partition("walker")
    pointed = int(numbers(heading)[0])
    assert pointed > 540
    np.testing.assert_allclose(numbers(values)[:6], expected[pointed].ravel(), atol=0.7)


def test_the_switches_change_what_is_drawn(show, full):
    report = show(full)
    assert not len(report.painted(0, "repair"))
    report.go(301)
    rings = {}
    for stage in ("Before", "After"):
        report.click(stage)
        rings[stage] = report.painted(0, "repair").mean(axis=0)
    dx, dy = rings["Before"] - rings["After"]
    assert dx > 5
    assert dy / dx == pytest.approx(-120 / 90, abs=0.15)
    before = [len(report.painted(1, name)) for name in ("error", "hypothesis")]
    report.click("Error bars")
    report.page.get_by_label("Hypotheses").select_option("none")
    assert len(report.painted(1, "error")) < before[0] / 20
    assert len(report.painted(1, "hypothesis")) < before[1] / 20


def test_a_hypothesis_is_drawn_on_the_pose_whatever_its_distance(show, full):
    report = show(full)
    for _ in range(2):  # the second is 30 % larger, and further off
        report.press("h")
    corner = report.page.locator("figure canvas").last.bounding_box()
    pose = report.points(1) - [corner["x"], corner["y"]]
    drawn = report.painted(1, "hypothesis")
    off = np.median(drawn, axis=0) - np.median(pose, axis=0)
    assert np.abs(off).max() < np.ptp(pose[:, 1]) / 4


@pytest.mark.parametrize("up", ["y", "-y", "z", "x"])
def test_the_3d_view_is_upright_and_unmirrored_and_turns(show, up):
    # Facing the viewer, the subject's left is on the viewer's right.
    left, rise = {"x": ([0, 1, 0], [1, 0, 0]), "z": ([1, 0, 0], [0, 0, 1])}.get(
        up, ([1, 0, 0], [0, -1 if up == "-y" else 1, 0])
    )
    forward = np.cross(left, rise)
    points = np.array([[0.5, 0, 0], [-0.5, 0, 0], [0, 1, 0.6]]) @ [left, rise, forward]
    poses = Poses(points[None], ["left_ear", "right_ear", "nose"], up=up, edges=np.array([[0, 1]]))
    report = show(observed=poses)
    report.click("Front")
    places = report.value("player.views[0].drawn[0].points")
    (left_x, left_y, left_depth, _), (right_x, *_), (_, nose_y, nose_depth, _) = places
    assert left_x > right_x
    assert nose_y < left_y
    assert nose_depth < left_depth
    report.drag((200, 300), (577, 300))
    assert report.painted(0, "left")[:, 0].mean() < report.painted(0, "right")[:, 0].mean()


def test_2d_points_with_y_up_are_drawn_so(show, triangle):
    a, _, c = show(observed=triangle(1, up="y")).points(0)
    assert c[1] < a[1]


def test_an_unsure_point_is_hollow_before_repair_and_its_confidence_is_given(show, triangle):
    new = triangle(9, confidence=np.full((9, 3), 0.9), min_confidence=0.1)
    old = new.replace(positions=new.positions.copy(), confidence=new.confidence.copy())
    old.positions[4, 2], old.confidence[4, 2] = (180, 190), 0.0002
    report = show(observed=old, repaired=new, reasons=changes(old, new, "gap"))
    assert report.page.locator("figure h2").all_text_contents() == ["Before", "After"]
    assert report.press("r") == 4
    assert "Gap. The point was missing, or its confidence too low." in report.text("#now")
    assert "c moved 37 px confidence 0.0002" in report.text("#now")
    for view, opacity, confidence in [(0, 0, "0.0002"), (1, 1, "0.9")]:
        point = report.points(view)[2]
        corner = report.page.locator("figure canvas").nth(view).bounding_box()
        x, y = (point - [corner["x"], corner["y"]]).astype(int)
        assert report.picture(view)[y, x, 3] == pytest.approx(opacity, abs=0.45)
        report.page.mouse.move(*point)
        assert f"confidence {confidence}" in report.text("#tip")


def test_every_reason_is_explained(show, triangle):
    assert set(REASONS) <= set(show(observed=triangle(1)).value("Object.keys(EXPLANATIONS)"))


def test_proposals_are_not_called_repaired(show, story):
    report = show(observed=story.observed, repaired=story.repaired, proposed=True)
    report.click("Next proposal")
    assert "4 points to repair" in report.text("#facts")
    assert "would move 150 px" in report.text("#now")
    assert not re.search("repaired|After", report.text("main"))


def test_the_playhead_hides_no_spike_of_one_frame(show, triangle):
    new = triangle(300)
    old = new.replace(positions=new.positions.copy())
    old.positions[150, 1, 0] += 500
    report = show(observed=old, repaired=new)
    assert report.press("r") == 150
    heights = report.painted(0, "repair", ".chart")[:, 1]
    assert len(np.unique(heights)) > 0.5 * report.box(".chart canvas")[3]


def test_one_episode_is_listed_once(show, triangle):
    new = triangle(300)
    old = new.replace(positions=new.positions.copy())
    for frame, k, size in [(50, 0, 90), (51, 1, 95), (53, 0, 80), (56, 2, 85), (200, 2, 30)]:
        old.positions[frame, k, 1] += size
    assert show(observed=old, repaired=new).text("#worst") == (
        "Largest repairs b moved frame 51 c moved frame 200"
    )


def test_suspicion_is_drawn_listed_and_plotted(show, triangle):
    suspicion = np.zeros((9, 3))
    suspicion[5, 1] = 0.6
    report = show(observed=triangle(9, suspicion=suspicion))
    assert not len(report.painted(0, "suspicion"))
    report.go(5)
    assert len(report.painted(0, "suspicion")) > 100
    assert "Suspect, but left alone: b (60 %)" in report.text("#now")
    report.page.get_by_label("What to plot").first.select_option("b, trust")
    assert report.text(".readout") == "suspicion 0.6"


def test_contact_is_drawn_listed_and_plotted(show, story):
    poses = story.lifted[np.zeros(9, int)].replace(frame=np.arange(9), time=None)
    contact = np.zeros(poses.positions.shape[:2])
    contact[5, poses.keypoints.index("left_ankle")] = 0.9
    report = show(lifted=poses.replace(contact=contact))
    report.go(4)
    without = report.picture(0)
    report.go(5)
    x = np.nonzero((report.picture(0) != without).any(axis=2))[1] + report.box("figure canvas")[0]
    assert x.mean() == pytest.approx(report.points(0)[contact[5].argmax(), 0], abs=3)
    assert "On the floor: left_ankle." in report.text("#now")
    report.page.get_by_label("What to plot").first.select_option("Floor contact")
    assert report.text(".readout") == "left 90 % right 0 %"


def test_events_are_stepped_through_with_their_measures_and_summary(show):
    # The left foot strikes at whole seconds and the right one midway, 1.2 m apart for each.
    time, points = np.arange(6, 150) / 30, {}
    hips = np.outer(time - 0.3, [1.2, 0, 0]) + np.array([0, 0.8, 0])
    for side, lag, z in [("left", 0, -0.1), ("right", 0.5, 0.1)]:
        cycle, phase = np.divmod(time - lag, 1)
        swing = np.clip((phase - 0.6) / 0.4, 0, 1)
        ankle = np.c_[1.2 * (cycle + lag + swing), 0.05 + 0.08 * np.sin(np.pi * swing), 0 * time]
        parts = {"shoulder": hips + np.array([0, 0.5, 0]), "hip": hips, "ankle": ankle}
        parts["knee"] = (hips + ankle) / 2 + np.array([0.1, 0, 0])
        points |= {f"{side}_{name}": part + np.array([0, 0, z]) for name, part in parts.items()}
    walk = np.stack(list(points.values()), axis=1)
    report = show(
        lifted=Poses(walk, list(points), fps=30, frame=np.arange(6, 150), up="y", units="m")
    )
    assert numbers(report.text("#movement"))[:3] == pytest.approx([120, 1.2, 1.2], rel=0.02)
    report.go(56)
    assert report.press("e") == pytest.approx(60, abs=1)
    assert "Foot strike, left Stride length 1.20 m Stride time 1.00 s" in report.text("#now")
    assert report.press("e") == pytest.approx(63, abs=1)
    assert "Foot off, right" in report.text("#now")
    assert "Left knee flexion" in report.page.text_content("#ranges")


@pytest.mark.parametrize(
    "timing",
    [
        {"fps": 120, "frame": np.r_[0:120:4, 240:360:4]},
        {"time": np.r_[0:120:4, 240:360:4] / 120},
    ],
)
def test_time_is_true_where_rows_are_uneven(show, triangle, timing):
    report = show(observed=triangle(60, **timing))
    assert "60 frames 3 s" in report.text("#facts")
    left, top, width, _ = report.box("#timeline")
    report.page.mouse.click(left + width * 2.52 / 3, top + 20)
    assert report.text("#clock") == "0:02.50"
    after_a_second = """() => {
        player.go(15);
        for (let time = 0; time <= 1000; time += 100) player.advance(time);
        return player.moment;
    }"""
    assert report.value(after_a_second) == 29  # the last before the pause
    x = report.painted(0, "middle", ".chart")[:, 0]
    assert np.diff(np.unique(x)).max() > np.ptp(x) / 8  # no line across the pause


def test_a_missing_row_starts_no_new_floor_and_no_new_repair(show, story):
    poses = story.lifted[:40].replace(frame=np.r_[0:20, 21:41], hypotheses=None, weights=None)
    changed = np.zeros(poses.positions.shape[:2], bool)
    changed[18:22, 0] = True
    raised = poses.positions - np.outer(np.arange(40) >= 20, [0, 1, 0])[:, None]
    report = show(repaired=poses.replace(positions=raised, changed=changed, up="-y"))
    assert [report.press("r"), report.press("r")] == [18, 18]
    floor = report.value("player.views[0].ground.height")
    report.go(30)
    assert report.value("player.views[0].ground.height") == floor


def test_names_stay_text(show):
    poses = Poses(
        np.array([[[0, 0], [5, 5.0]]] * 2),
        [HOSTILE, "b"],
        individual=np.array([HOSTILE, "c"]),
        image=np.array([HOSTILE, HOSTILE]),
        units=HOSTILE,
        changed=np.ones((2, 2), bool),
        notes=(HOSTILE,),
    )
    for given in ({"repaired": poses, "title": HOSTILE}, {"html": poses._repr_html_()}):
        page = show(**given).inner
        for place in ("#notes", "#now", "#worst", "#clock", "#individual"):
            assert HOSTILE in page.text_content(place)
        assert not page.locator("img").count()


@pytest.mark.parametrize(
    "positions",
    [
        np.full((3, 2, 3), np.nan),
        np.zeros((3, 1, 2)),
        np.zeros((2, 4, 3)),
        np.arange(24.0).reshape(2, 4, 3) * 1e-9,
        np.where(np.arange(400).reshape(50, 4, 2) == 3, 1e30, np.arange(8).reshape(4, 2)),
    ],
)
def test_odd_poses_still_show(show, positions):
    report = show(observed=Poses(positions, "abcd"[: positions.shape[1]], fps=30))
    assert report.press("End") == len(positions) - 1


@pytest.mark.parametrize("share", [0.1, 0.7, 0.999])
def test_a_page_that_was_cut_short_says_so(show, full, share):
    page = show(full[: int(share * len(full))], ready="#status").page
    assert page.get_by_text("incomplete").is_visible()
    assert not page.locator("main").is_visible()


def test_only_blocks_near_the_playhead_are_unpacked(show):
    n = 108_000
    report = show(observed=Poses(np.arange(4.0 * n).reshape(n, 2, 2), "ab", fps=30))
    for number in (100_000, 50_000):
        report.go(number)
        assert report.text(".readout") == f"x {4 * number}.00 px"
    assert report.value("player.recording.blocks.size") <= 4


def test_what_is_too_large_for_a_browser_is_thinned_and_says_so(show, story, monkeypatch):
    monkeypatch.setattr(contents, "MOST_VALUES", 40_000)
    report = show(**vars(story))
    stride = int(re.search(r"no hypotheses and one frame in (\d)", report.text("#notes"))[1])
    assert "4 points repaired" in report.text("#facts")
    assert report.press("ArrowRight") == stride > 1


def test_mistakes_get_a_message_and_leave_no_file(story, tmp_path):
    for mistake, message in [
        ({}, "needs poses"),
        ({"observed": story.observed, "lifted": story.lifted[:5]}, "one recording"),
        ({"observed": story.observed, "repaired": story.lifted}, "both in 2D"),
    ]:
        with pytest.raises(InputError, match=message):
            write_report(tmp_path / "report.html", **mistake)
    assert not list(tmp_path.iterdir())
