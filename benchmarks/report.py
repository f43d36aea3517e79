"""Make the report of an hour of video, and time it in headless Chromium, without a GPU.

    python benchmarks/report.py [--minutes 60]

The recording is speed.py's: one person, 17 keypoints, 30 frames a second, repaired and lifted.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from speed_inputs import FPS, Inputs

from posekin import Lifter
from posekin.report.page import write_report

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]  # fmt: skip

PLAY = """async () => {
    const times = [], draw = player.draw;
    player.draw = () => { draw.call(player); times.push(performance.now()); };
    player.go(player.recording.length >> 1);
    player.play();
    await new Promise((done) => setTimeout(done, 10000));
    player.play(false);
    return times;
}"""
JUMP = """async (moment) => {
    const start = performance.now();
    player.go(moment);
    do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    while (player.request || [...player.recording.blocks.values()].includes(null));
    return performance.now() - start;
}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=60)
    n = int(parser.parse_args().minutes * 60 * FPS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        observed, lifter = Inputs(Path(folder), n).flat(), Lifter.human()
        repaired, reasons = lifter.repaired(observed)
        lifted = lifter.lift(repaired, repair=False)
        path, start = Path(folder, "report.html"), time.perf_counter()
        write_report(path, observed=observed, repaired=repaired, lifted=lifted, reasons=reasons)
        print(f"{n:,} frames written in {time.perf_counter() - start:.1f} s")
        print(f"size: {path.stat().st_size / 1e6:.1f} MB")

        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 860}, offline=True)
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#now h2")
        print(f"opens in {time.perf_counter() - start:.1f} s")
        gaps = np.diff(page.evaluate(PLAY))
        print(f"plays {1000 / gaps.mean():.1f} frames a second; longest gap {gaps.max():.0f} ms")
        jumps = [page.evaluate(JUMP, int(m)) for m in np.random.default_rng(0).integers(n, size=30)]
        print(f"jumps anywhere in {np.median(jumps):.0f} ms; slowest {max(jumps):.0f} ms")


if __name__ == "__main__":
    main()
