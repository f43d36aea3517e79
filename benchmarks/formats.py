"""Time each reader beside other libraries, and a million-frame DeepLabCut file's time and memory.

    python benchmarks/formats.py ../shared [--only TEXT] [--million]

The inputs are the samples, repeated to a size that can be timed. A library that is not installed
is left out; the full set is `pip install pandas tables polars sleap-io ktch pose-format
pycocotools`. Times are CPU seconds on one thread, the best of three.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module as library
from pathlib import Path

import numpy as np

from posekin import read, write

os.environ.setdefault("POLARS_MAX_THREADS", "1")


def best_time(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            work()
        times.append(time.process_time() - start)
    return min(times)


def repeated(poses, times):
    """The recording played forwards and backwards, `times` in all."""
    n, span = len(poses), int(np.ptp(poses.frame)) + 1
    lap, rows = np.divmod(np.arange(n * times), n)
    rows = np.where(lap % 2, n - 1 - rows, rows)
    frame = poses.frame[rows] - poses.frame.min()
    frame = lap * span + np.where(lap % 2, span - 1 - frame, frame)
    return poses[rows].replace(frame=frame, source=None)


def tables(samples, folder):
    """Each case is a name, a path, our options, and the other libraries' readers."""
    mouse = repeated(read(samples / "dlc/pred_mirror_mouse_lp.csv"), 25)
    write(mouse, path := folder / "dlc.csv", format="dlc-csv")
    yield "DeepLabCut CSV", path, {}, {
        "pandas": lambda p: library("pandas").read_csv(p, header=[0, 1, 2], index_col=0).to_numpy(),
        "polars": lambda p: library("polars").read_csv(p, skip_rows=3, has_header=False).to_numpy(),
    }  # fmt: skip
    plain = {
        "pandas": lambda p: library("pandas").read_csv(p),
        "polars": lambda p: library("polars").read_csv(p),
    }
    write(mouse, path := folder / "wide.csv")
    yield "CSV, wide", path, {}, plain
    with (path := folder / "long.csv").open("w") as file:
        file.write("frame,keypoint,x,y\n")
        for frame, points in zip(mouse.frame, mouse.positions.tolist(), strict=True):
            rows = zip(mouse.keypoints, points, strict=True)
            file.writelines(f"{frame},{name},{x},{y}\n" for name, (x, y) in rows)
    yield "CSV, long", path, {}, {
        "pandas": lambda p: plain["pandas"](p).pivot(index="frame", columns="keypoint").to_numpy(),
        "polars": lambda p: plain["polars"](p).pivot("keypoint", index="frame").to_numpy(),
    }  # fmt: skip
    write(repeated(mouse, 4), path := folder / "fixed.h5")
    pandas = {"pandas": lambda p: library("pandas").read_hdf(p).to_numpy()}
    yield "DeepLabCut H5, fixed", path, {}, pandas
    library("pandas").read_hdf(path).to_hdf(path := folder / "table.h5", key="df", format="table")
    yield "DeepLabCut H5, table", path, {}, pandas
    write(repeated(mouse, 4), path := folder / "poses.npz")
    yield ".npz", path, {}, {"NumPy": lambda p: dict(np.load(p))}


def trackers(samples, folder):
    flies = repeated(read(samples / "sleap/demo-flies13-preds.slp"), 10)
    write(flies, path := folder / "flies.slp")
    yield "SLEAP .slp", path, {}, {
        "sleap-io": lambda p: library("sleap_io").load_slp(p, open_videos=False, lazy=True).numpy()
    }  # fmt: skip
    write(flies, path := folder / "flies.analysis.h5")
    arrays = ("tracks", "point_scores")
    rivals = {
        "sleap-io": lambda p: library("sleap_io").load_analysis_h5(str(p)),
        "h5py": lambda p: [library("h5py").File(p)[key][()] for key in arrays],
    }
    yield "SLEAP analysis H5, uncompressed", path, {}, rivals
    with library("h5py").File(path, "r+") as file:
        for key in arrays:
            values = file[key][()]
            del file[key]
            file.create_dataset(key, data=values, compression="gzip", compression_opts=9)
    yield "SLEAP analysis H5, compressed as by SLEAP", path, {}, rivals
    yield "TPS", samples / "tps/trilobite_cephala.tps", {}, {
        "ktch": lambda p: library("ktch.io._tps").read_tps(p)
    }  # fmt: skip


def detectors(samples, folder):
    def by_json(lists):
        return lambda path: np.array(lists(json.loads(path.read_bytes())))

    people = repeated(read(samples / "openpose/body25b_balancing_cam01"), 30)
    points = np.nan_to_num(np.dstack([people.positions, people.confidence]))
    write(people, path := folder / "openpose", format="openpose")
    for file in path.iterdir():  # as OpenPose leaves them without its tracker
        content = json.loads(file.read_bytes())
        content["people"] = [person | {"person_id": [-1]} for person in content["people"]]
        file.write_text(json.dumps(content, separators=(",", ":")))
    yield "OpenPose", path, {}, {
        "pose-format": lambda p: library("pose_format.utils.openpose").load_openpose_directory(p),
        "json": lambda p: np.array([
            person["pose_keypoints_2d"]
            for file in sorted(p.iterdir())
            for person in json.loads(file.read_bytes())["people"]
        ]),
    }  # fmt: skip
    content = json.loads((samples / "coco/test_coco.json").read_bytes())
    content["annotations"] = [a | {"id": i} for i, a in enumerate(content["annotations"] * 500)]
    (path := folder / "coco.json").write_text(json.dumps(content))
    yield "COCO", path, {}, {"pycocotools": lambda p: library("pycocotools.coco").COCO(p)}
    entries = [
        {"image_id": f"{frame}.jpg", "keypoints": person[:17].ravel().tolist(), "idx": [0.0]}
        for frame, person in zip(people.frame, points, strict=True)
    ]
    (path := folder / "alphapose.json").write_text(json.dumps(entries))
    yield "AlphaPose", path, {}, {"json": by_json(lambda c: [e["keypoints"] for e in c])}
    frames = json.loads((samples / "mmpose/inferencer_wholebody133.json").read_bytes()) * 20
    (path := folder / "mmpose.json").write_text(
        json.dumps([frame | {"frame_id": i} for i, frame in enumerate(frames)])
    )
    yield "MMPose", path, {}, {
        "json": by_json(lambda c: [i["keypoints"] for frame in c for i in frame["instances"]])
    }  # fmt: skip
    (path := folder / "labels").mkdir()
    for frame, person in zip(people.frame, points[:, :17] / (1080, 1920, 1), strict=True):
        with (path / f"video_{frame}.txt").open("a") as file:
            print(0, 0.5, 0.5, 1, 1, *(f"{value:g}" for value in person.ravel()), file=file)
    yield "YOLO-pose", path, {"image_size": (1080, 1920), "layout": "coco17"}, {
        "NumPy": lambda p: np.vstack([np.loadtxt(file, ndmin=2) for file in sorted(p.iterdir())])
    }  # fmt: skip
    noise = np.random.default_rng(0).normal(size=(10, len(points), 17, 2))
    video = {"video": {"custom": [np.vstack(points[:, :17, :2] + noise).astype("f4")]}}
    path = folder / "videopose3d.npz"
    np.savez_compressed(path, positions_2d=video, metadata={"layout_name": "coco"})
    yield "VideoPose3D", path, {}, {"NumPy": lambda p: dict(np.load(p, allow_pickle=True))}


def compare(samples, folder, only):
    print("| Format | Rows | posekin | Others | Ratio to the fastest |\n|---|---|---|---|---|")
    for cases in (tables, trackers, detectors):
        for name, path, options, peers in cases(samples, folder):
            if only.lower() not in name.lower():
                continue
            ours = best_time(lambda: read(path, **options))  # noqa: B023
            theirs = {}
            for peer, reader in peers.items():
                with contextlib.suppress(ImportError):
                    theirs[peer] = best_time(lambda: reader(path))  # noqa: B023
            others = ", ".join(
                f"{peer} {seconds * 1000:.0f} ms" for peer, seconds in theirs.items()
            )
            ratio = f"{ours / min(theirs.values()):.2f}" if theirs else ""
            n_rows = len(read(path, **options))
            print(
                f"| {name} | {n_rows:,} | {ours * 1000:.0f} ms | {others} | {ratio} |", flush=True
            )


_MEASURE = """
import sys, time
from posekin import read
def peak():
    return 1024 * next(int(s.split()[1]) for s in open("/proc/self/status") if "VmHWM" in s)
read(sys.argv[2])
before, start = peak(), time.process_time()
poses = read(sys.argv[1])
size = poses.positions.nbytes
first, used = time.process_time() - start, peak() - before
del poses
start = time.process_time()
read(sys.argv[1])
print(first, time.process_time() - start, used, size)
"""


def million(samples, folder):
    """Each file is read in a process of its own, whose peak memory Linux reports."""
    small = {".csv": samples / "dlc/pred_multianimal.csv", ".h5": samples / "dlc/pred_openfield.h5"}
    mouse = read(samples / "dlc/pred_mirror_mouse_lp.csv")
    print(
        "| File | Frames | First read | Next | A frame | Peak memory | Over its positions | Write |"
    )
    print("|---" * 8 + "|")
    for suffix, warm_up in small.items():
        for n_frames in (100_000, 1_000_000):
            path, poses = folder / f"long{suffix}", repeated(mouse, n_frames // len(mouse))
            writing = best_time(lambda: write(poses, path, format="dlc"), 1)  # noqa: B023
            output = subprocess.check_output([sys.executable, "-c", _MEASURE, path, warm_up])
            first, seconds, peak, array = map(float, output.split())
            print(
                f"| DeepLabCut {suffix} | {n_frames:,} | {first:.2f} s | {seconds:.2f} s | "
                f"{seconds / n_frames * 1e6:.2f} µs | {peak / 1e6:.0f} MB | {peak / array:.1f} | "
                f"{writing:.2f} s |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--only", default="", help="time only the formats with this in their name")
    parser.add_argument("--million", action="store_true", help="measure long DeepLabCut files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.million:
            million(arguments.shared / "samples", Path(scratch))
        else:
            compare(arguments.shared / "samples", Path(scratch), arguments.only)
