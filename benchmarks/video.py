"""`posekin lift VIDEO`, from start to finish, against the detector alone. Needs the video extra.

    python benchmarks/video.py ../shared/samples/video/balancing_cam01.mp4

The clip is played forwards and backwards to the wanted length. Each side is a new process, and
they take turns. The detector alone is the loop that its own manual shows: OpenCV decodes a frame,
the detector looks at it, and nothing is written. The seconds spent inside the detector are shown
too, as the floor that no program can pass.
"""

import argparse
import itertools
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

ALONE = """
import sys, time, cv2
if sys.argv[2] == "mediapipe":
    import mediapipe
    model, colours = mediapipe.solutions.pose.Pose(smooth_landmarks=False).process, True
else:
    import rtmlib
    model, colours = rtmlib.BodyWithFeet(mode="balanced"), False
capture, inside = cv2.VideoCapture(sys.argv[1]), 0.0
while (frame := capture.read()[1]) is not None:
    frame = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) if colours else frame
    start = time.perf_counter()
    model(frame)
    inside += time.perf_counter() - start
print(inside)
"""


def lengthen(source: Path, target: Path, n_frames: int) -> None:
    """Write H.264 without a jump in it, so that the detector never has to find the person anew."""
    with av.open(source) as container:
        frames = list(itertools.islice(container.decode(video=0), 200))
    with av.open(target, "w") as container:
        size = {"width": frames[0].width, "height": frames[0].height}
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, **size)
        for number, frame in zip(range(n_frames), itertools.cycle(frames + frames[-2:0:-1])):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / stream.average_rate, 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def run(*arguments: object) -> tuple[float, float, str]:
    """Seconds on the clock, seconds of CPU, and what was printed."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return time.perf_counter() - start, cpu, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("--detector", default="mediapipe", choices=["mediapipe", "rtmpose"])
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 600])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        lift = ["-m", "posekin", "lift", clip, "-o", clip.with_suffix(".trc")]
        lift += ["--detector", options.detector]
        lengthen(options.video, clip, 30)
        run(*lift)  # compiles the kernels and builds the model, once for an installation
        print("| Frames | Detector alone | Inside it | posekin | Ratio | Cores busy |")
        print("|---|---|---|---|---|---|")
        for n_frames in options.frames:
            lengthen(options.video, clip, n_frames)
            rows = []
            for _ in range(options.repeats):
                alone, _, printed = run("-c", ALONE, clip, options.detector)
                ours, cpu, _ = run(*lift)
                rows.append((alone, float(printed.split()[-1]), ours, ours / alone, cpu / ours))
            alone, inside, ours, ratio, cores = map(statistics.median, zip(*rows, strict=True))
            seconds = f"{alone:.1f} s | {inside:.1f} s | {ours:.1f} s"
            print(f"| {n_frames} | {seconds} | {ratio:.2f} | {cores:.1f} |", flush=True)


if __name__ == "__main__":
    main()
