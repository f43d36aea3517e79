"""Time every command and public method on a small and a large input, with peak memory.

    python benchmarks/speed.py [--only REGEX] [--shapes 17,133] [--rows N] [--folder DIR]

The inputs are made up (speed_inputs.py), in five shapes: one person with 17, 4 or 133 keypoints, a
crowd of 20, and short tracks of 10 frames. A small input has 100 frames. A large one has --rows
rows in all. Each case (speed_cases.py) runs in a process of its own, after another has built its
inputs and filled the caches. A method is timed after one call on the small input; a command is
timed from start to exit. Peak memory is the process's, its input included, on the large input.
Needs Linux or macOS.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from speed_cases import CASES, SHAPES

KB = 1024 if sys.platform == "darwin" else 1  # the unit of ru_maxrss


class Unmeasured(Exception):
    """A case was refused, failed, or ran out of time."""


def sizes(name, shape, rows):
    """The number of rows in the small input, and in the large one if there is one."""
    case = CASES[name]
    small, large = case.smallest * SHAPES[shape].get("individuals", 1), int(rows * case.share)
    return [small, large] if large > small else [small]


def serve(step, name, shape, rows, folder):
    """In a case's process: build its inputs and print any command lines, or time its calls."""
    from speed_inputs import Inputs

    inputs = [Inputs(folder, n, **SHAPES[shape]) for n in sizes(name, shape, rows)]
    if step == "prepare":
        return [
            list(map(str, job)) for job in map(CASES[name].prepare, inputs) if not callable(job)
        ]
    times = []
    for each in [inputs[0], *inputs]:
        shutil.rmtree(folder / "out", ignore_errors=True)
        call = CASES[name].prepare(each)
        start, start_cpu = time.perf_counter(), time.process_time()
        call()
        times.append([time.perf_counter() - start, time.process_time() - start_cpu])
    return times[1:]


def spawn(arguments, limit):
    """A Python process's output, seconds, CPU seconds and peak MB. Status 1 is `check`'s."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=err)
        timer = threading.Timer(limit, os.kill, (process.pid, signal.SIGKILL))
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0), err.seek(0)
        complaint = err.read()
        if seconds >= limit:
            raise Unmeasured(f"over {limit:g} s")
        if process.returncode not in (0, 1) or "Traceback" in complaint:
            raise Unmeasured(
                complaint.strip().rpartition("\n")[2] or f"status {process.returncode}"
            )
        return out.read(), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / KB / 1024


def measure(name, shape, options):
    """Seconds and CPU seconds on each input, and the peak MB."""
    own = [__file__, "--rows", str(options.rows), "--folder", options.folder, "--serve"]
    lines = json.loads(spawn([*own, "prepare", name, shape], options.limit)[0])
    if not lines:
        text, _, _, peak = spawn([*own, "time", name, shape], options.limit)
        return json.loads(text), peak
    runs = []
    for line in [lines[0], *lines]:
        shutil.rmtree(options.folder / "out", ignore_errors=True)
        runs.append(spawn(["-m", "posekin", *line], options.limit))
    return [run[1:3] for run in runs[1:]], runs[-1][3]


def table_row(name, shape, options):
    try:
        times, peak = measure(name, shape, options)
    except Unmeasured as reason:
        return [name, shape, f"not measured: {str(reason)[:200]}", *[""] * 5]
    small, large = f"{1000 * times[0][options.cpu]:,.1f}", [""] * 4
    if len(times) > 1:
        rows, (seconds, cpu) = sizes(name, shape, options.rows)[1], times[1]
        each = 1e6 * times[1][options.cpu] / rows
        large = [f"{rows:,}", f"{seconds:.2f}", f"{cpu:.2f}", f"{each:,.2f}"]
    return [name, shape, small, *large, f"{peak:,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' names")
    parser.add_argument("--shapes", default=",".join(SHAPES), help="default: %(default)s")
    parser.add_argument("--rows", type=int, default=1_000_000, help="in a large input")
    parser.add_argument("--limit", type=float, default=900, help="seconds for one process")
    parser.add_argument("--folder", type=Path, help="keep inputs and models here, for another run")
    parser.add_argument("--cpu", action="store_true", help="go by CPU time, on a busy machine")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return print(json.dumps(serve(*options.serve, options.rows, options.folder)))
    chosen = [
        (name, shape)
        for name, case in CASES.items()
        for shape in case.shapes
        if re.search(options.only, name) and shape in options.shapes.split(",")
    ]
    if options.list:
        return print(*(f"{name} [{shape}]" for name, shape in chosen), sep="\n")
    print("| Case | Shape | Small, ms | Large, rows | s | CPU s | µs a row | Peak MB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        options.folder = options.folder or Path(temporary)
        for name, shape in chosen:
            print("|", " | ".join(table_row(name, shape, options)), "|", flush=True)


if __name__ == "__main__":
    main()
