import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from posekin import Poses
from posekin.body.human.routine import human_movement
from posekin.report.page import write_report

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]  # fmt: skip


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="session")
def tab(browser):
    page = browser.new_page(viewport={"width": 1200, "height": 720}, offline=True)
    page.set_default_timeout(60_000)
    return page


@pytest.fixture
def show(tab, tmp_path):
    """Open a report. The test fails on any script error, dialog or request for another file."""
    troubles, path = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: troubles.append(error.stack),
        "dialog": lambda dialog: troubles.append(dialog.message) or dialog.dismiss(),
        "console": lambda message: message.type == "error" and troubles.append(message.text),
        "request": lambda request: (
            request.url.startswith((path.as_uri(), "blob:")) or troubles.append(request.url)
        ),
    }

    def open_report(html=None, **contents):
        if html is None:
            write_report(path, **contents)
        else:
            path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        tab.frames[-1].wait_for_selector("#now h2", state="attached")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not troubles


@pytest.fixture(scope="session")
def story():
    """24 s of one person: a jumped wrist in frames 300 to 302, and doubt from 500 to 519."""
    motion = human_movement(24)
    n, solid = len(motion), motion.positions * [1, -1, -1] + [0, 1, 9]
    flat = Poses(300 * solid[..., :2] + 500, motion.keypoints, fps=30, edges=motion.edges)
    wrist, knee = map(motion.keypoints.index, ["left_wrist", "right_knee"])
    faulty = flat.positions.copy()
    faulty[300:303, wrist] += [90, -120]
    faulty[650, knee] = np.nan
    lifted = motion.replace(
        positions=solid,
        up=None,
        hypotheses=solid[:, None] + np.outer([0, 0.2, -0.2], [1, 0, 1])[:, None],
        weights=np.tile([0.7, 0.2, 0.1], (n, 1)),
        std=np.broadcast_to([0.02, 0.02, 0.06], solid.shape),
        unfamiliar=np.arange(n) // 20 == 25,
    )
    repaired = flat.replace(changed=(faulty != flat.positions).any(axis=2))
    return SimpleNamespace(
        observed=flat.replace(positions=faulty), repaired=repaired, lifted=lifted
    )
