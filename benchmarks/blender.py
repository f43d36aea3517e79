"""Put takes on three rigs, measure them, and import and render one in the real Blender.

    python benchmarks/blender.py ../shared --bpy PYTHON --out FOLDER

PYTHON is an interpreter with `pip install bpy`, which runs `blender_scene.py`. Blender makes the
Rigify rig; the others are the two sample files. FOLDER gets the takes, and `frames.png` to look at.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from posekin import read, write
from posekin.body.axes import to_y_up
from posekin.poses.names import canonical

SIDES = ("left", "right")
LIMBS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
BONES = [(f"{s}_{limb[i]}", f"{s}_{limb[i + 1]}") for limb in LIMBS for i in (0, 1) for s in SIDES]


def named(poses, up="y"):
    places = (poses.positions @ to_y_up(up)).swapaxes(0, 1)
    return dict(zip(canonical(poses.keypoints, poses.parents), places, strict=True))


def leg_of(at):
    return sum(np.linalg.norm(at[a] - at[b], axis=1).mean() for a, b in BONES[:4]) / 2


def speed(places, fps):
    return np.linalg.norm(np.gradient(places, axis=0)[..., ::2], axis=-1) * fps


def degrees(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(axis=1)))


def contact_of(take):
    """From recorded motion: which points are low and still."""
    height = take.positions[..., 1]
    feet = [name.endswith(("heel", "toe")) for name in take.keypoints]
    low = height < np.quantile(height[:, feet].min(axis=1), 0.3) + 0.02
    return (low & (speed(take.positions, take.fps) < 0.2) & feet).astype(float)


def drifting(take, rng):
    """The take with a path that wanders by 2 cm, as one camera's sense of depth does."""
    knots = rng.normal(0, 0.02, (2 + len(take) // 10, 3)) * [1, 0.3, 1]
    frames = np.arange(len(take)) / 10
    path = np.column_stack([np.interp(frames, np.arange(len(knots)), x) for x in knots.T])
    return take.replace(positions=take.positions + path[:, None])


def measured(take, truth, path, up):
    """Errors by frame, with lengths in mm of the person's size."""
    person, rig = named(truth), named(read(path), up)
    scale = 1000 * leg_of(person) / leg_of(rig)
    toe = "big_toe" if "left_big_toe" in person else "toe"
    down = contact_of(truth)[:, [truth.keypoints.index(f"{s}_{toe}") for s in SIDES]].T > 0
    ends = ("toe_end", "toe_base_end", "fore_foot_end")
    tips = np.array([rig[n] for s in SIDES for end in ends if (n := f"{s}_{end}") in rig])
    tips = tips.swapaxes(0, 1) * scale
    own = np.array([named(take)[f"{s}_{toe}"] for s in SIDES]).swapaxes(0, 1) * 1000
    heights = tips[..., 1].T[down]
    trunks = [sum(at[f"{s}_shoulder"] - at[f"{s}_hip"] for s in SIDES) for at in (person, rig)]
    limbs = [degrees(person[b] - person[a], rig[b] - rig[a]) for a, b in BONES]
    return (
        speed(own, take.fps).T[down],
        speed(tips, take.fps).T[down],
        np.abs(heights - np.median(heights)) if down.any() else heights,
        np.ravel(limbs[:4]),
        np.ravel(limbs[4:]),
        degrees(*trunks),
    )


def main(shared, bpy, out):
    def blender(*arguments):
        script = Path(__file__).with_name("blender_scene.py")
        subprocess.run([bpy, script, *arguments], check=True, capture_output=True)

    out.mkdir(parents=True, exist_ok=True)
    blender("rigify", out / "rigify.bvh")
    rigs = {
        "Rigify": (out / "rigify.bvh", "z"),
        "CMU": (shared / "samples/bvh/cmu_12_01_walk.bvh", "y"),
        "MotionBuilder": (shared / "samples/bvh/bvh_test3.bvh", "y"),
    }
    print("| Takes | Rig | Planted toe as given, mm/s | On the rig | Off the floor, mm | Legs, ° "
          "| Arms, ° | Trunk, ° |\n" + "|---" * 8 + "|")  # fmt: skip
    for name in ("body_test", "cmu_test"):
        library, rng = read(shared / f"data/motion/{name}.npz"), np.random.default_rng(0)
        truths = [library[library.clip == clip][:240] for clip in np.unique(library.clip)[1::4]]
        kinds = {
            "": truths,
            ", drifting, with `contact`": [
                drifting(take, rng).replace(contact=contact_of(take)) for take in truths
            ],
        }
        for kind, takes in kinds.items():
            for title, (rig, up) in rigs.items():
                errors = []
                for take, truth in zip(takes, truths, strict=True):
                    write(take, out / "take.bvh", rig=rig)
                    errors.append(measured(take, truth, out / "take.bvh", up))
                means = (f"{np.concatenate(e).mean():.1f}" for e in zip(*errors, strict=True))
                print(f"| `{name}`{kind} | {title} | {' | '.join(means)} |")

    library = read(shared / "data/motion/body_test.npz")
    shown = np.concatenate([np.flatnonzero(library.clip == clip)[:45] for clip in range(2, 84, 14)])
    take, strips = library[shown].replace(clip=None), []
    for title, (rig, up) in {"posekin": (None, "y"), **rigs}.items():
        path = out / f"{title.split()[0].lower()}_take.bvh"
        write(take, path, rig=rig)
        frames = range(30, len(take), 45)
        blender("render", path, up, *map(str, frames))
        found, ours = np.load(path.with_suffix(".npz")), read(path)
        ours = ours.select(found["names"].tolist()).positions[frames] @ to_y_up(up) @ to_y_up("z").T
        miss = np.linalg.norm(found["places"] - ours, axis=2).max() / leg_of(named(read(path)))
        print(f"{title}: Blender {found['version']} has every joint within {miss:.1e} of a leg.")
        strips.append(np.asarray(Image.open(path.with_suffix(".png"))))
    Image.fromarray(np.vstack(strips)).save(out / "frames.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--bpy", required=True)
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
