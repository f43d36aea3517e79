import numpy as np
import pytest

from posekin.body.human import footing
from posekin.body.human.actions import human_routine
from posekin.body.movements import Movements
from posekin.body.skeleton import Skeleton
from posekin.poses.poses import Poses

pytestmark = pytest.mark.filterwarnings("error")


def fitted(library):
    movements = Movements.fit(library, Skeleton.of(library), np.random.default_rng(0))
    return Movements.from_state(movements.state())


def distances(poses):
    points = poses.positions[:: 1 + len(poses) // 1000]
    return np.linalg.norm(points[:, :, None] - points[:, None], axis=3).reshape(len(points), -1)


def speed(poses):
    steps = np.diff(poses.positions, axis=0)[np.diff(poses.clip) == 0]
    return poses.fps * np.linalg.norm(steps, axis=2).mean()


@pytest.mark.parametrize("fps", [10, 30, 100])
def test_samples_have_the_shapes_speeds_and_bones_of_their_library(fps):
    library = human_routine(n_clips=10, fps=fps)
    sample = fitted(library).sample(200 * fps + 1, np.random.default_rng(1))
    assert len(sample) == 200 * fps + 1 and sample.fps == fps
    real, made = distances(library), distances(sample)
    assert abs(made.mean(axis=0) - real.mean(axis=0)).mean() < 0.02
    assert made.std(axis=0).mean() == pytest.approx(real.std(axis=0).mean(), rel=0.25)
    assert speed(sample) == pytest.approx(speed(library), rel=0.25)
    thighs = np.linalg.norm(sample.positions[:, 7:9] - sample.positions[:, 9:11], axis=2)
    assert np.ptp(thighs) < 1e-4 and thighs[0, 0] == pytest.approx(0.425, abs=0.02)
    soles = footing.sole_motion(sample.positions)
    assert np.median(np.linalg.norm(soles[..., ::2], axis=2).min(axis=1)) * fps < 0.25
    assert np.median(soles[..., 1].min(axis=1)) == pytest.approx(0, abs=0.02)


def test_short_clips_give_short_clips_and_stills_give_stills():
    library = human_routine(n_clips=2)
    rng = np.random.default_rng(0)
    short = fitted(library.replace(clip=np.arange(600) // 5)).sample(500, rng)
    assert short.clip.tolist() == (np.arange(500) // 5).tolist()
    stills = fitted(library[::6].replace(clip=None, fps=None)).sample(500, rng)
    assert not stills.is_video
    for sample in (short, stills):
        assert abs(distances(sample).mean(axis=0) - distances(library).mean(axis=0)).mean() < 0.02


def test_no_still_lies_in_what_is_kept():
    points = np.random.default_rng(0).normal(size=(100, 20, 3))
    movements = fitted(Poses(points, [f"p{i}" for i in range(20)]))
    assert movements.counts.min() >= 40
    heights = (points - (movements.skeleton.root @ points)[:, None])[..., 1]
    for mean, factors in zip(movements.means, movements.factors, strict=True):
        span = np.r_[mean[None], factors] @ movements.basis[:, 0] @ movements.pose_axes
        span = span.reshape(len(span), -1, 3)[:, :-1, 1]
        missed = heights - heights @ np.linalg.pinv(span, 1e-5) @ span
        assert np.median(np.linalg.norm(missed, axis=1) / np.linalg.norm(heights, axis=1)) > 0.15


def test_inconsistent_statistics_are_refused():
    state = fitted(human_routine(4)).state()
    for damage in ({"successors": state["successors"] + 99}, {"facing": state["facing"][1:]}):
        with pytest.raises(ValueError):
            Movements.from_state(state | damage)
