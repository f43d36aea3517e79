import numpy as np
import pytest

from posekin.body.camera import unit
from posekin.body.human import anatomy
from posekin.body.human.actions import human_routine
from posekin.body.human.library import human_library
from posekin.body.skeleton import Skeleton, animal_keypoint
from posekin.poses.poses import Poses

pytestmark = pytest.mark.filterwarnings("error")


def bones_of(skeleton):
    return {
        frozenset(skeleton.keypoints[k] for k in link) for link in skeleton.links[skeleton.steady]
    }


def worm(rng, n, noise=0.0):
    """Stills of six unit bones in a row."""
    steps = unit(rng.normal(size=(n, 6, 3)))
    points = np.concatenate([np.zeros((n, 1, 3)), steps.cumsum(axis=1)], axis=1)
    return Poses(points + rng.normal(0, noise, points.shape), list("abcdefg"))


def test_a_person_has_a_rigid_head_pelvis_and_feet_and_a_spine_that_bends():
    skeleton = Skeleton.of(human_library(6000))
    rigid = (
        "nose left_ear, left_ear right_ear, nose right_ear, sacrum left_hip, left_hip right_hip,"
        "left_heel left_big_toe, left_ankle left_heel, left_ankle left_big_toe, left_hip left_knee"
    )
    loose = "neck sacrum, neck left_hip, left_shoulder right_hip, head spine, left_knee left_heel"
    assert {frozenset(pair.split()) for pair in rigid.split(",")} <= bones_of(skeleton)
    assert not {frozenset(pair.split()) for pair in loose.split(",")} & bones_of(skeleton)
    assert skeleton.is_human and skeleton.symmetric and skeleton.fewest <= 6  # the legs suffice
    assert np.flatnonzero(skeleton.root).tolist() == anatomy.index("hip").tolist()


def test_a_few_children_and_gaps_leave_the_usual_body_as_it_is():
    adults = human_routine(4, n_clips=7)
    points = adults.positions * np.where(adults.clip < 2, 0.55, 1)[:, None, None]
    points[np.random.default_rng(0).random(points.shape[:2]) < 0.03] = np.nan
    plain, mixed = Skeleton.of(adults), Skeleton.of(adults.replace(positions=points))
    assert mixed.size == pytest.approx(plain.size, rel=0.04) and mixed.size_spread > 0.15
    assert mixed.height * mixed.size == pytest.approx(1.72, abs=0.09)
    thigh = mixed.links.tolist().index(anatomy.index("left_hip", "left_knee").tolist())
    assert mixed.steady[thigh]
    assert mixed.lengths[thigh] * mixed.size == pytest.approx(0.425, abs=0.02)


def test_noisy_stills_give_lengths_slack_and_a_central_root():
    skeleton = Skeleton.of(worm(np.random.default_rng(0), 500, noise=0.03))
    assert skeleton.links.tolist() == [[i, i + 1] for i in range(6)]
    assert skeleton.lengths * skeleton.size == pytest.approx(1, abs=0.02)
    assert skeleton.slack * skeleton.size == pytest.approx(0.03 * 2**0.5, rel=0.25)
    assert skeleton.root.sum() == 1 and 2 < skeleton.root @ np.arange(7) < 4


def test_the_tree_reaches_even_an_unseen_keypoint_parents_first():
    library = worm(np.random.default_rng(1), 50)
    library.positions[:, 0] = np.nan
    skeleton = Skeleton.from_state(Skeleton.of(library).state())
    reached = [skeleton.root.argmax()]
    for parent, child in skeleton.tree:
        assert parent in reached and child not in reached
        reached.append(child)
    assert len(reached) == 7 and skeleton.root[0] == 0


def test_parents_that_run_in_a_circle_are_refused():
    state = Skeleton.of(worm(np.random.default_rng(1), 50)).state()
    with pytest.raises(ValueError):
        Skeleton.from_state(state | {"parents": np.array([-1, 0, 1, 4, 3, 4, 5])})


def test_only_names_of_what_people_lack_are_an_animals():
    assert not animal_keypoint(["tailbone", "TailBone", "PonyTail", "iliac_wing", "behind_ear"])
    for name in ("TailBase", "tail1", "Snout", "left_forepaw", "forelegL1", "hindlegR", "wingL"):
        assert animal_keypoint(["nose", name]) == name
