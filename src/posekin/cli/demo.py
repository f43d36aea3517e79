"""`posekin demo`."""

from pathlib import Path

import posekin
from posekin.cli.options import destination
from posekin.errors import InputError

SECONDS = 12
JITTER = 0.02  # body sizes: about a centimetre


def demo(output: Path = destination("Where the files go.", "DIR", "posekin-demo")) -> None:
    """Make up a movement, film it badly, repair it, lift it, and print the true errors."""
    import numpy as np

    from posekin.body.camera import film
    from posekin.body.human.actions import human_routine
    from posekin.formats.mocap.angles import write_angles
    from posekin.poses.poses import Z_90
    from posekin.repair.faults import add_faults
    from posekin.report.page import write_report
    from posekin.report.picture import save_story
    from posekin.storage.atomic import staged

    if output.exists() and any(output.iterdir()) and not (output / "story.png").exists():
        raise InputError(f"{output} holds other files. Give the demo a folder of its own with -o.")
    rng, movement = np.random.default_rng(0), human_routine(SECONDS)
    footage = film(movement, rng, noise=JITTER, take=len(movement))
    faulty = add_faults(footage.poses, rng)
    print(
        f"Filmed {len(movement)} frames of a made-up movement, and swapped, moved or lost "
        f"{np.count_nonzero(faulty.fault)} of the {faulty.fault.size} keypoints.\n"
        "The first run compiles posekin and builds its human model, which takes a while.",
        flush=True,
    )

    repair = posekin.Repairer.human().examine(faulty.poses)
    for name, poses in ("as detected", faulty.poses), ("repaired", repair.poses):
        off = np.linalg.norm(poses.positions - footage.poses.positions, axis=2)
        print(f"2D, {name}: {np.nanmean(off):.1f} px off on average, {np.isnan(off).sum()} missing")

    lifter = posekin.Lifter.human()
    centred = lifter.model_.skeleton.centred
    for name, poses in ("without the repair", faulty.poses), ("after it", repair.poses):
        lifted = lifter.lift(poses, repair=False)
        miss = centred(lifted.positions) - centred(footage.truth)
        inside = np.abs(miss) <= Z_90 * np.asarray(lifted.std)
        print(
            f"3D, {name}: {1000 * np.nanmean(np.linalg.norm(miss, axis=2)):.0f} mm off on average, "
            f"and the 90 % error bars hold {100 * inside.mean():.0f} % of the true coordinates"
        )

    with staged(output / "report.html") as report:
        files = {
            "keypoints.npz": faulty.poses,
            "repaired.npz": repair.poses,
            "lifted.npz": lifted,
            "lifted.trc": lifted,
            "library.npz": human_routine(SECONDS, random_state=1, n_clips=6),
        }
        for name, poses in files.items():
            posekin.write(poses, report.with_name(name))
        write_angles(lifted, report.with_name("angles.csv"))
        stages = faulty.poses, repair.poses, lifted
        save_story(report.with_name("story.png"), *stages, truth=footage.truth)
        write_report(
            report,
            observed=faulty.poses,
            repaired=repair.poses,
            lifted=lifted,
            reasons=repair.changes,
            title="posekin demo",
        )
    print(f"Wrote {output}: open report.html, or look at story.png.")
