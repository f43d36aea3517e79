"""The report, used in headless Chromium."""

import base64
import io

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from posekin import InputError, Poses
from posekin.body.angles import joint_angles
from posekin.repair.changes import JUMP, UNCHANGED, Changes
from posekin.report import contents
from posekin.report.assets import colour
from posekin.report.packing import Channel, element, pack
from posekin.report.page import write_report

HOSTILE = '</script><img src=x onerror=alert(1)><!--<script>"&amp;${x}$style\u2028'


def settled(page):
    """The page, once blocks are unpacked and drawn."""
    page.evaluate(
        """async () => {
            const { recording: { blocks }, footage } = player;
            do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
            while (player.request || footage.video?.seeking
                || [...blocks.values(), ...footage.decoded.values()].includes(null));
        }"""
    )
    return page


def frame(page):
    return int(settled(page).input_value("#frame"))


def go(page, number):
    page.fill("#frame", str(number))
    page.locator("#frame").blur()
    assert frame(page) == number


def picture(page, view):
    """What a view has drawn, as RGBA."""
    canvas = settled(page).locator("figure canvas").nth(view)
    url = canvas.evaluate("canvas => canvas.toDataURL()")
    return imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def painted(page, view, name):
    """The x and y of each pixel in one of the page's colours."""
    pixels = picture(page, view)
    is_match = (np.abs(pixels[..., :3] - to_rgb(colour(name))) < 0.06).all(axis=2)
    return np.argwhere(is_match & (pixels[..., 3] > 0.05))[:, ::-1]


def test_the_page_unpacks_what_was_packed(show, story):
    rng = np.random.default_rng(0)
    channels = {"zeros": Channel(np.zeros((5, 2))), "absent": Channel(np.full(5, np.nan))}
    for digits in range(9):
        values = rng.uniform(-5, 5, (3, 2, 40)).T * 10**digits * 0.01
        values[rng.random(values.shape) < 0.2] = np.nan
        channels[str(digits)] = Channel(values, 0.01, smooth=bool(digits % 2))
    unpacked = show(observed=story.observed[:2]).evaluate(
        """async (html) => {
            document.body.insertAdjacentHTML("beforeend", html);
            const table = await Table.open("test");
            return Object.keys(table.layout).map((name) => [name, [...table.all(name)]]);
        }""",
        element("test", pack(channels)),
    )
    assert len(unpacked) == len(channels)
    for name, values in unpacked:
        np.testing.assert_allclose(values, channels[name].values.ravel(), rtol=0, atol=0.00501)


def test_it_plays_scrubs_and_jumps_to_marks(show, story):
    page = show(**vars(story))
    facts = page.inner_text("#facts")
    assert all(text in facts for text in ("720 frames", "4 points repaired", "20 unfamiliar"))
    page.get_by_label("Next repair").click()
    assert frame(page) == 300
    assert page.inner_text("#now").split()[2:6] == ["left_wrist", "moved", "150", "px"]
    for keys, expected in [("r", 650), ("r", 300), ("d", 500), ("Shift+ArrowLeft", 490)]:
        page.keyboard.press(keys)
        assert frame(page) == expected
    page.click("#overview canvas")
    assert abs(frame(page) - 360) <= 1
    page.keyboard.press("Space")
    page.evaluate("async () => { while (player.moment <= 365) await new Promise(setTimeout); }")
    page.get_by_label("Pause").click()
    assert frame(page) == frame(page) > 365
    page.click("#worst button")
    assert 300 <= frame(page) <= 302


def test_angles_are_those_of_the_frame(show, story):
    page, angles = show(**vars(story)), joint_angles(story.lifted)
    go(page, 507)
    page.get_by_label("What to plot").first.select_option("Elbow flexion")
    shown = settled(page).locator(".chart small").first.inner_text().replace("°", " ").split()
    columns = [angles.names.index(f"{side}_elbow_flexion") for side in ("left", "right")]
    np.testing.assert_allclose(np.array(shown, float), angles.degrees[507, columns], atol=0.56)
    assert "Unlike anything in the library" in page.inner_text("#now")


def test_the_switches_change_what_is_drawn(show, story):
    page = show(**vars(story))
    assert not len(painted(page, 0, "repair"))
    go(page, 301)
    rings = {}
    for stage in ("Before", "After"):
        page.get_by_role("button", name=stage).click()
        rings[stage] = painted(page, 0, "repair").mean(axis=0)
    dx, dy = rings["Before"] - rings["After"]
    assert dx > 20
    assert dy / dx == pytest.approx(-120 / 90, abs=0.1)
    for label, name in [("Error bars", "error"), ("Hypotheses", "hypothesis")]:
        n_pixels = len(painted(page, 1, name))
        page.get_by_role("button", name=label).click()
        assert len(painted(page, 1, name)) < n_pixels / 20


@pytest.mark.parametrize("up", ["y", "-y", "z", "x"])
def test_the_3d_view_is_upright_and_unmirrored_and_turns(show, up):
    # Facing the viewer, the subject's left is on the viewer's right.
    left, rise = {"x": ([0, 1, 0], [1, 0, 0]), "z": ([1, 0, 0], [0, 0, 1])}.get(
        up, ([1, 0, 0], [0, -1 if up == "-y" else 1, 0])
    )
    forward = np.cross(left, rise)
    points = np.array([[0.5, 0, 0], [-0.5, 0, 0], [0, 1, 0.6]]) @ [left, rise, forward]
    poses = Poses(points[None], ["left_ear", "right_ear", "nose"], up=up, edges=np.array([[0, 1]]))
    page = show(observed=poses)
    page.get_by_role("button", name="Front").click()
    places = settled(page).evaluate("player.parts[0].drawn[0].points")
    (left_x, left_y, left_depth, _), (right_x, *_), (_, nose_y, nose_depth, _) = places
    assert left_x > right_x
    assert nose_y < left_y
    assert nose_depth < left_depth
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(577, 300)
    page.mouse.up()
    assert painted(page, 0, "left")[:, 0].mean() < painted(page, 0, "right")[:, 0].mean()


def test_a_repair_alone_is_shown_side_by_side_with_its_reasons(show, story):
    old, new = story.observed.positions, story.repaired.positions
    reasons = np.where(story.repaired.changed, JUMP, UNCHANGED)
    changes = Changes.between(old, new, reasons, np.ones(len(old)))
    page = show(observed=story.observed, repaired=story.repaired, reasons=changes)
    assert page.locator("figure h2").all_text_contents() == ["Before", "After"]
    go(page, 300)
    assert "jump" in page.inner_text("#now")


def test_a_click_chooses_an_individual_and_plots_the_keypoint(show, story):
    one = story.repaired[:20]
    pair = Poses(
        np.concatenate([one.positions / 2, one.positions + 500]),
        one.keypoints,
        fps=30,
        individual=np.repeat(["small", "large"], 20),
    )
    page = show(observed=pair)
    assert "large" in page.text_content("#now h2")
    x, y, _ = settled(page).evaluate("player.parts[0].drawn[0].points[0]")
    page.click("figure canvas", position={"x": x, "y": y})
    assert "small" in settled(page).text_content("#now h2")
    assert f"{one.keypoints[0]} · small" in page.inner_text("#tip")
    assert page.inner_text(".chart small") == f"{pair.positions[0, 0, 0]:.0f} px"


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
        page = show(**given).frames[-1]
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
    page = show(observed=Poses(positions, "abcd"[: positions.shape[1]], fps=30))
    page.keyboard.press("End")
    assert frame(page) == len(positions) - 1


def grey_of(number):
    return 20 + 90 * number % 220


@pytest.fixture
def clip(tmp_path):
    """A video whose frame i has the grey level `grey_of(i)`, and poses from its frame 5 on."""
    cv2 = pytest.importorskip("cv2")
    path = tmp_path / "clip.webm"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"VP80"), 25, (64, 48))
    for i in range(24):
        writer.write(np.full((48, 64, 3), grey_of(i), np.uint8))
    writer.release()
    points = np.tile([[2.0, 2], [60, 4], [4, 44]], (19, 1, 1))
    return path, Poses(points, "abc", fps=25, frame=np.arange(5, 24), edges=np.array([[0, 1]]))


def backdrop(page):
    """The grey level near the middle of the 2D view, and its opacity."""
    pixels = picture(page, 0)
    grey, _, _, opacity = pixels[len(pixels) // 2 + 25, pixels.shape[1] // 2 + 25]
    return 255 * grey, opacity


def test_each_frame_is_over_its_own_picture(show, clip):
    page = show(observed=clip[1], footage=clip[0])
    for number in (17, 6):
        go(page, number)
        assert backdrop(page)[0] == pytest.approx(grey_of(number), abs=9)


def test_a_long_video_is_sampled_until_the_reader_opens_it(show, clip, monkeypatch):
    monkeypatch.setattr("posekin.report.backdrops.MOST_PICTURES", 3)
    page = show(observed=clip[1], footage=clip[0])
    go(page, 20)
    assert backdrop(page) == (pytest.approx(grey_of(23), abs=9), pytest.approx(0.3, abs=0.01))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open video").click()
    chooser.value.set_files(clip[0])
    page.evaluate("async () => { while (!player.footage.video) await new Promise(setTimeout); }")
    assert backdrop(page) == (pytest.approx(grey_of(20), abs=9), pytest.approx(0.72, abs=0.01))


def test_photographs_are_found_by_name(show, tmp_path):
    cv2 = pytest.importorskip("cv2")
    for name, grey in [("one/a.png", 50), ("two/a.png", 100), ("two/b.png", 150)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / name), np.full((48, 64), grey, np.uint8))
    names = np.array(["labels\\two\\a.png", "b.png", "a.png"])
    page = show(observed=Poses(np.ones((3, 1, 2)), "a", image=names), footage=tmp_path)
    for number, grey in enumerate([100, 150]):
        go(page, number)
        assert backdrop(page)[0] == pytest.approx(grey, abs=3)
    go(page, 2)  # either folder's, so neither is shown
    assert backdrop(page)[1] < 0.5


def test_only_blocks_near_the_playhead_are_unpacked(show):
    n = 108_000
    page = show(observed=Poses(np.arange(4.0 * n).reshape(n, 2, 2), "ab", fps=30))
    for number in (100_000, 50_000):
        go(page, number)
        assert page.inner_text(".chart small") == f"{4 * number}.00 px"
    assert page.evaluate("player.recording.blocks.size") <= 4


def test_what_is_too_large_for_a_browser_is_thinned_and_says_so(show, story, monkeypatch):
    monkeypatch.setattr(contents, "MOST_VALUES", 40_000)
    page = show(**vars(story))
    assert "no hypotheses and one frame in 3" in page.inner_text("#notes")
    assert "4 points repaired" in page.inner_text("#facts")
    page.keyboard.press("ArrowRight")
    assert frame(page) == 3


def test_mistakes_get_a_message_and_leave_no_file(story, clip, tmp_path):
    late = clip[1].replace(frame=clip[1].frame + 100)
    for mistake, message in [
        ({}, "needs poses"),
        ({"lifted": story.lifted, "footage": clip[0]}, "only behind 2D"),
        ({"observed": late, "footage": clip[0]}, "none of the frames"),
        ({"observed": story.observed, "lifted": story.lifted[:5]}, "one recording"),
        ({"observed": story.observed, "repaired": story.lifted}, "both in 2D"),
    ]:
        with pytest.raises(InputError, match=message):
            write_report(tmp_path / "report.html", **mistake)
    assert list(tmp_path.iterdir()) == [clip[0]]
