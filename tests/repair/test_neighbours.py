import numpy as np
import pytest

from posekin import Poses, Repairer
from posekin.repair import limbs
from posekin.repair.changes import REASONS
from posekin.repair.faults import Faulty


def add_mixups(poses, rng, identities=0.05, stolen=0.03):
    """Mix up about these shares of the points of two individuals, who have a row in every frame.

    Mix-ups begin while the two are near each other. Stolen points are either traded or just taken,
    which leaves a gap.
    """
    positions, fault = poses.positions.copy(), np.zeros(poses.positions.shape[:2], np.int8)
    both = np.array(list(poses.tracks()))
    apart = np.linalg.norm(np.subtract(*np.nanmean(positions[both], axis=2)), axis=1)
    close = np.flatnonzero(apart <= np.quantile(apart, 0.4))
    parts = limbs.groups(limbs.reaches(positions))
    parts = parts[parts.mean(axis=1) < 0.5]
    for code, kind, share, seconds in (1, "identity", identities, 5), (2, "stolen", stolen, 1):
        for start in rng.permutation(close):
            if np.mean(fault == code) >= share:
                break
            length = int((1 + seconds * (poses.fps or 30)) ** rng.random())
            rows = rng.permutation(both[:, start : start + length])
            part = parts[rng.integers(len(parts))] | (kind == "identity")
            cells = rows[..., None], np.flatnonzero(part)
            if not fault[rows].any():
                traded = positions[cells][::-1]
                if kind == "stolen" and rng.random() < 0.5:
                    traded[0] = np.nan
                positions[cells], fault[cells] = traded, code
    return Faulty(poses.replace(positions=positions), fault)


@pytest.fixture
def group(critter):
    """Makes animals that run near each other. Row `n_animals * frame + animal`."""

    def make(n_animals=2, n=600):
        animals = [critter(n, seed=i, start=(300 + 60 * i, 300)) for i in range(n_animals)]
        positions = np.stack([animal.positions for animal in animals], axis=1)
        frame, who = np.divmod(np.arange(n * n_animals), n_animals)
        poses = Poses(positions.reshape(-1, 9, 2), animals[0].keypoints, fps=30, frame=frame,
                      clip=who, individual=np.array(list("abc"))[who])  # fmt: skip
        return poses, positions.copy()

    return make


def examined(repairer, poses, positions):
    found = repairer.examine(poses.replace(positions=positions.reshape(-1, 9, 2)))
    return found.poses.positions, {REASONS[reason] for reason in found.changes.reason}


@pytest.mark.parametrize(
    "frames", [slice(200, 201), slice(200, 260), slice(150, 450), slice(200, None)]
)
def test_identity_swaps_are_undone_however_long(repairer, group, frames):
    poses, positions = group()
    positions[frames] = positions[frames, ::-1].copy()
    result, reasons = examined(repairer, poses, positions)
    assert np.array_equal(result, poses.positions)
    assert reasons == {"identity swap"}


def test_a_swap_among_three_leaves_the_third_alone(repairer, group):
    poses, positions = group(3)
    positions[200:400, [0, 2]] = positions[200:400, [2, 0]]
    assert np.array_equal(examined(repairer, poses, positions)[0], poses.positions)


def test_stolen_points_go_back_and_the_thief_is_filled(repairer, group):
    poses, positions = group()
    positions[200:220, 0, :3], positions[200:220, 1, :3] = positions[200:220, 1, :3], np.nan
    result, reasons = examined(repairer, poses, positions)
    assert np.array_equal(result[1::2], poses.positions[1::2])
    assert np.abs(result - poses.positions).max() < 6
    assert "stolen" in reasons


def test_separate_recordings_are_not_neighbours(repairer, group):
    poses, positions = group()
    positions[200:] = positions[200:, ::-1].copy()
    _, reasons = examined(repairer, poses.replace(individual=np.full(len(poses), "a")), positions)
    assert "identity swap" not in reasons


def test_simulated_mixups_are_mostly_undone(repairer, group):
    poses, _ = group(n=1200)
    faulty = add_mixups(poses, np.random.default_rng(0))
    repaired = repairer.repair(faulty.poses)
    wrong = ~(np.linalg.norm(repaired.positions - poses.positions, axis=-1) < 6)
    assert (faulty.fault > 0).mean() > 0.05
    assert wrong[faulty.fault > 0].mean() < 0.03
    assert wrong[faulty.fault == 0].mean() < 0.002


def test_an_arenas_corners_in_rows_of_their_own_do_not_disturb(critter):
    track = critter()
    positions = np.full((600, 12, 2), np.nan)
    positions[:300, :9], positions[300:, 9:] = track.positions, [[0, 0], [900, 0], [0, 900]]
    who, frame = np.divmod(np.arange(600), 300)
    truth = Poses(positions.copy(), [*track.keypoints, "a", "b", "c"], fps=30, frame=frame,
                  clip=who, individual=np.array(["mouse", "single"])[who])  # fmt: skip
    positions[100:110, 0] = np.nan
    faulty = truth.replace(positions=positions)
    repaired = Repairer().fit(faulty).repair(faulty)
    assert repaired.changed.sum() == 10
    np.testing.assert_allclose(repaired.positions, truth.positions, atol=3)
