import base64
import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from posekin import Poses
from posekin.body.human.actions import human_routine
from posekin.report.assets import colour
from posekin.report.page import write_report

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]  # fmt: skip
SETTLE = """async () => {
    const { recording: { blocks }, footage } = player;
    do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    while (player.request || footage.video?.seeking
        || [...blocks.values(), ...footage.decoded.values()].includes(null));
}"""


class Report:
    """An open report. Every reading waits until the page has drawn what was asked of it."""

    def __init__(self, page):
        self.page, self.inner = page, page.frames[-1]

    def value(self, expression):
        self.inner.evaluate(SETTLE)
        return self.inner.evaluate(expression)

    def text(self, selector):
        """The words that a reader sees."""
        return " ".join(self.value(f"document.querySelector({selector!r}).innerText").split())

    def chosen(self, selector):
        """A menu's choice."""
        return self.value(f"document.querySelector({selector!r}).selectedOptions[0].text")

    @property
    def frame(self):
        return int(self.value("document.querySelector('#frame').value"))

    def go(self, number):
        self.inner.fill("#frame", str(number))
        self.page.keyboard.press("Enter")
        assert self.frame == number

    def press(self, keys):
        """Returns the frame that it leads to."""
        self.page.keyboard.press(keys)
        return self.frame

    def click(self, name):
        self.inner.get_by_role("button", name=name).last.click()

    def box(self, selector):
        """The left, top, width and height of the first visible match."""
        return np.array([*self.inner.locator(f"{selector}:visible").first.bounding_box().values()])

    def points(self, view, body=-1):
        """Where in the window a view has drawn a body's keypoints."""
        return np.array(
            self.value(
                f"""() => {{
                    const view = player.views[{view}];
                    const box = view.pen.canvas.getBoundingClientRect();
                    return view.drawn.at({body}).points.map(([x, y]) => [x + box.x, y + box.y]);
                }}"""
            )
        )

    def drag(self, start, stop):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*stop)
        self.page.mouse.up()

    def picture(self, number, kind="figure"):
        """What a view or chart has drawn, as RGBA."""
        url = self.value(f"document.querySelectorAll('{kind} canvas')[{number}].toDataURL()")
        return imread(io.BytesIO(base64.b64decode(url.partition(",")[2])))

    def painted(self, number, name, kind="figure"):
        """The x and y of each pixel in one of the page's colours."""
        pixels = self.picture(number, kind)
        is_match = (np.abs(pixels[..., :3] - to_rgb(colour(name))) < 0.06).all(axis=2)
        return np.argwhere(is_match & (pixels[..., 3] > 0.05))[:, ::-1]


@pytest.fixture(scope="session")
def tabs():
    """One Chromium, with a tab for a mouse and one for fingers."""
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET)
        yield [browser.new_page(offline=True, has_touch=t, is_mobile=t) for t in (False, True)]


@pytest.fixture
def show(tabs, tmp_path):
    """Open a report. The test fails on any script error, dialog or request for another file."""
    troubles, path, listening = [], tmp_path / "report.html", set()
    listeners = {
        "pageerror": lambda error: troubles.append(error.stack),
        "dialog": lambda dialog: troubles.append(dialog.message) or dialog.dismiss(),
        "console": lambda message: message.type == "error" and troubles.append(message.text),
        "request": lambda request: (
            request.url.startswith((path.as_uri(), "blob:")) or troubles.append(request.url)
        ),
    }

    def open_report(html=None, *, size=(1200, 720), touch=False, ready="#now h2", **given):
        tab = tabs[touch]
        if html is None:
            write_report(path, **given)
        else:
            path.write_text(html, encoding="utf-8")
        for event, listener in listeners.items() if tab not in listening else ():
            tab.on(event, listener)
        listening.add(tab)
        tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        tab.goto(path.as_uri())
        tab.frames[-1].wait_for_selector(ready)
        return Report(tab)

    yield open_report
    for tab in listening:
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
    assert not troubles


@pytest.fixture(scope="session")
def story():
    """24 s of one person: a jumped wrist in frames 300 to 302, and doubt from 500 to 519."""
    motion = human_routine(24)
    n, solid = len(motion), motion.positions * [1, -1, -1] + [0, 1, 9]
    flat = Poses(300 * solid[..., :2] + 500, motion.keypoints, fps=30, edges=motion.edges)
    wrist, knee = map(motion.keypoints.index, ["left_wrist", "right_knee"])
    faulty = flat.positions.copy()
    faulty[300:303, wrist] += [90, -120]
    faulty[650, knee] = np.nan
    lifted = motion.replace(
        positions=solid,
        up=None,
        hypotheses=solid[:, None] * np.array([1, 1.3, 0.8])[:, None, None],
        weights=np.tile([0.7, 0.2, 0.1], (n, 1)),
        std=np.broadcast_to([0.02, 0.02, 0.06], solid.shape),
        unfamiliar=np.arange(n) // 20 == 25,
    )
    repaired = flat.replace(changed=(faulty != flat.positions).any(axis=2))
    return SimpleNamespace(
        observed=flat.replace(positions=faulty), repaired=repaired, lifted=lifted
    )


@pytest.fixture(scope="session")
def full(story, tmp_path_factory):
    """The text of the story's report, with a passer-by in frames 100 to 129: every control."""

    def joined(poses, shift):
        both = poses[np.r_[0 : len(poses), 100:130]]
        both.positions[len(poses) :, :, 0] += shift
        names = np.repeat(["walker", "passer-by"], [len(poses), 30])
        return both.replace(individual=names, frame=np.r_[0 : len(poses), 100:130])

    stages = {name: joined(p, 1 if p.n_dims == 3 else 300) for name, p in vars(story).items()}
    path = tmp_path_factory.mktemp("report") / "full.html"
    write_report(path, **stages, title="a recording with quite a long name.csv")
    return path.read_text(encoding="utf-8")


@pytest.fixture
def triangle():
    """Makes n rows of three points, a, b and c, that drift to the right."""

    def make(n, **fields):
        points = (
            np.array([[100.0, 100], [200, 120], [140, 200]]) + np.outer(range(n), [1, 0])[:, None]
        )
        return Poses(points, "abc", edges=np.array([[0, 1], [1, 2]]), **{"fps": 30} | fields)

    return make
