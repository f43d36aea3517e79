import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from posekin.body import axes
from posekin.body.human import anatomy
from posekin.body.human.actions import human_routine
from posekin.body.human.library import human_library
from posekin.body.library import conform, prepare_library
from posekin.errors import InputError
from posekin.poses.poses import UP_AXES, Poses

pytestmark = pytest.mark.filterwarnings("error")

RIG_LIMBS = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase")
RIG_NAMES = ["Head", *(side + name for name in RIG_LIMBS for side in ("Left", "Right"))]


def human_movement(*arguments, **options):
    """Head and limbs alone, as most files have them."""
    return human_routine(*arguments, **options).select(range(15)).replace(parents=None)


@pytest.fixture
def person():
    return human_movement(10, 1)


def animal(seed, n=300):
    """A low, lopsided creature that wanders over the floor, with no name that we know."""
    rng = np.random.default_rng(seed)
    shape = np.random.default_rng(0).uniform([-1, 0, -3], [1, 1.5, 3], (8, 3))
    shape[:3, 1] = 0
    time = np.arange(n)[:, None] / 30
    x, y, z = (shape + 0.1 * np.sin(time[..., None] * rng.uniform(1, 4, (8, 3)))).T
    ground = (x + 1j * z) * np.exp(0.7j * time.T) + 5 * np.exp(0.4j * time.T)
    y = np.where(shape[:, 1:2] == 0, 0, y)
    return Poses(np.stack([ground.real, y, ground.imag]).T, [f"p{i}" for i in range(8)], fps=30)


def with_points(poses, **points):
    extra = [np.broadcast_to(point, (len(poses), 3))[:, None] for point in points.values()]
    return poses.replace(
        positions=np.concatenate([poses.positions, *extra], axis=1),
        keypoints=[*poses.keypoints, *points],
    )


def said(library, *words):
    return any(all(word in note for word in words) for note in library.notes)


def test_a_clean_library_stays_as_it_is():
    library = human_library(3000)
    prepared = prepare_library(library)
    assert (prepared.positions == library.positions).all()
    assert (prepared.clip == library.clip).all() and (prepared.edges == library.edges).all()
    assert (prepared.fps, prepared.units, prepared.notes) == (30, "m", ())


@pytest.mark.parametrize("up", UP_AXES)
def test_any_up_axis_is_found_and_turned_to_y(person, up):
    rotation = axes.to_y_up(up)
    assert np.linalg.det(rotation) == pytest.approx(1)
    for upright in (person, animal(0)):
        library = prepare_library(
            upright.replace(positions=upright.positions @ rotation.T, up=None)
        )
        assert library.positions == pytest.approx(upright.positions)
        assert library.up == "y" and said(library, f"Took {up} as up")


def test_files_of_one_skeleton_share_an_up_axis_unless_one_plainly_differs(person):
    lying = person.positions[130:170] - person.positions[130, 7]
    lying = lying @ axes.to_y_up("z")
    lying[..., 1] -= lying[..., 1].min()
    z_up = person.positions[:100] @ axes.to_y_up("z").T
    parts = [Poses(points, person.keypoints, fps=30) for points in (lying, z_up, person.positions)]
    assert axes.guess_up(parts[0]) != "y"
    library = prepare_library(parts)
    assert library.positions == pytest.approx(
        np.r_[lying, person.positions[:100], person.positions]
    )


def test_mixed_rigs_units_handedness_and_rates_become_one(person):
    fast = human_movement(4, 2, fps=120)
    other = Poses(
        fast.positions[:, ::-1][..., [0, 2, 1]] * 100, RIG_NAMES[::-1], fps=120, units="cm"
    )
    library = prepare_library([with_points(other, Hat=other.positions[:, 0] + 9), person])
    assert (library.keypoints, library.fps, library.units) == (anatomy.KEYPOINTS[:15], 30, "m")
    assert library.positions[library.clip == 0] == pytest.approx(fast.positions[::4])
    assert (library.positions[library.clip == 1] == person.positions).all()
    for words in ("z as up", "Mirrored", "Scaled by 0.01", "120 to 30 Hz", "left out Hat"):
        assert said(library, "part (1)", words)


@pytest.mark.parametrize(
    ("factor", "units", "left"), [(1000, None, 1), (1000, "m", 1), (0.7, None, 0.7)]
)
def test_unknown_or_wrong_units_are_measured_but_a_child_stays_small(person, factor, units, left):
    library = prepare_library(
        [person, person[:200].replace(positions=person.positions[:200] * factor, units=units)]
    )
    assert library.positions[300:] == pytest.approx(left * person.positions[:200], rel=0.02)


def test_an_animal_is_mirrored_only_if_it_is_a_mirror_image():
    same, other = animal(1, 200), animal(2, 200)
    library = prepare_library(
        [animal(0), same, other.replace(positions=other.positions * [1, 1, -1])]
    )
    assert library.positions[300:] == pytest.approx(np.r_[same.positions, other.positions])


@pytest.mark.parametrize("n_rest", [1, 5])
def test_a_rest_pose_at_the_start_is_dropped(person, n_rest):
    points = person.positions.copy()
    points[:n_rest] = human_movement(1, 7).positions[0] + [1, 0, 1]
    library = prepare_library(person.replace(positions=points))
    assert (library.positions == person.positions[n_rest:]).all() and said(library, "T-pose")


def test_joined_takes_are_split(person):
    joined = Poses(np.r_[person.positions, person.positions], person.keypoints, fps=30)
    assert np.bincount(prepare_library(joined).clip).tolist() == [300, 300]


def test_floor_markers_twins_and_lost_markers_go(person):
    messy = with_points(person, M1=[3, 0, 1], Floor2=[0, 0, 2], never=np.nan,
                        LeftFingerBase=person.positions[:, 5])  # fmt: skip
    library = prepare_library(messy.select(np.arange(19)[::-1]))
    assert library.keypoints == anatomy.KEYPOINTS[:15][::-1]
    assert said(library, "Floor2, M1", "fixed") and said(library, "LeftFingerBase")


def test_a_pinned_root_and_a_standing_foot_are_no_floor_markers(person):
    points = person.positions - person.positions[:, 7:8]
    pinned = Poses(points, [f"p{i}" for i in range(15)], fps=30, up="y")
    assert (prepare_library(pinned).positions == points).all()


def test_glitches_and_short_gaps_are_bridged_and_long_gaps_stay(person):
    points = person.positions.copy()
    points[50, 7] += 0.5
    points[130:133, 14] += [0, 1, 0]
    points[140:143, 3] = 0
    points[200:230, 5] = np.nan
    library = prepare_library(person.replace(positions=points))
    error = np.linalg.norm(library.positions - person.positions, axis=2)
    assert np.nanmax(error) < 0.02 and np.count_nonzero(error > 0) == 7
    assert np.isnan(error[200:230, 5]).all() and np.isnan(error).sum() == 30


def test_empty_frames_split_a_clip_and_stills_stay_stills(person):
    person.positions[100:120] = np.nan
    assert np.bincount(prepare_library(person).clip).tolist() == [100, 180]
    stills = prepare_library(Poses(person.positions[::2], person.keypoints))
    assert not stills.is_video and len(stills) == 140 and len(stills.edges) == 14


def test_a_file_of_another_body_is_left_out(person):
    namesake = animal(0, 100).replace(keypoints=anatomy.KEYPOINTS[:15][7:])
    library = prepare_library([person, animal(0, 100), namesake])
    assert len(library) == 300
    assert said(library, "part (2)", "shares 0") and said(library, "part (3)", "proportions")


def test_examples_conform_to_a_model(person):
    fast = human_movement(2, 3, fps=60)
    examples = Poses(fast.positions[:, 1:] * 1000, RIG_NAMES[1:], fps=60, units="mm", up="y")
    added = conform(examples, person)
    assert (added.keypoints, added.fps, added.units) == (person.keypoints, 30, "m")
    assert added.positions[:, 1:] == pytest.approx(fast.positions[::2, 1:])
    assert np.isnan(added.positions[:, 0]).all()
    with pytest.raises(InputError, match=r"does not fit the model.*--map"):
        conform(animal(0), person)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.replace(positions=p.positions[..., :2]), "must be 3D"),
        (lambda p: p[:10], "10 usable poses"),
        (lambda p: p[:0], "3 distinct points"),
        (lambda p: p.replace(positions=p.positions * np.nan), "3 distinct points"),
        (lambda p: p.replace(positions=p.positions * 0 + 1), "3 distinct points"),
        (lambda p: Poses(np.ones((9, 501, 3)), range(501)), "limit is 500"),
        (lambda p: "walk.bvh", "posekin.read"),
        (lambda p: p.positions, "posekin.read"),
    ],
)
def test_what_cannot_be_a_library_is_refused(person, spoil, message):
    with pytest.raises(InputError, match=message):
        prepare_library(spoil(person))


def test_random_small_libraries_are_prepared_or_refused_cleanly(person):
    rng, n_prepared = np.random.default_rng(0), 0
    for _ in range(60):
        parts = []
        for _ in range(rng.integers(1, 4)):
            part = person[: rng.choice([1, 2, 5, 40, 90])]
            part = part.select(rng.permutation(15)[: rng.choice([2, 3, 5, 15, 15])])
            lost = rng.random((*part.positions.shape[:2], 1)) < rng.choice([0, 0.1, 0.7])
            parts.append(Poses(np.where(lost, np.nan, part.positions), part.keypoints,
                               fps=rng.choice([None, 5, 30, 100])))  # fmt: skip
        try:
            library = prepare_library(parts)
        except InputError:
            continue
        n_prepared += 1
        assert (np.isfinite(library.positions[..., 0]).sum(axis=1) >= 3).all()
    assert n_prepared > 10


def test_two_builds_in_one_file_keep_their_points():
    library = human_routine(4, 0, n_clips=5)
    points = library.positions.copy()
    small = anatomy.build(np.array([0.9]), np.ones(1))[0]
    points[library.clip == 0] = anatomy.retarget(points[library.clip == 0], small)
    points[library.clip == 1, 1:7] += (
        2 * (points[120:240, 1:3] - points[120:240, 19:20])[:, [0, 1] * 3]
    )
    prepared = prepare_library(library.replace(positions=points))
    assert (prepared.positions == points).all() and not said(prepared, "broke a bone")


@pytest.mark.parametrize("timed_by", ["frame", "time"])
def test_rows_at_uneven_steps_are_resampled_by_their_true_times(timed_by):
    fine = human_routine(6, 0, fps=120)
    steps = np.random.default_rng(0).choice([3, 4, 4, 4, 5, 8], 150)
    rows = np.r_[0, steps.cumsum()]
    timing = {"frame": rows} if timed_by == "frame" else {"time": rows / 120, "fps": 30}
    prepared = prepare_library(fine[rows].replace(**timing))
    assert prepared.fps == pytest.approx(30, rel=0.03) and prepared.clip.max() == 0
    at = np.arange(len(prepared)) / prepared.fps * 120
    truth = CubicSpline(np.arange(len(fine)), fine.positions)(at)
    assert np.linalg.norm(prepared.positions - truth, axis=2).mean() < 0.002


def test_every_fourth_frame_stays_as_it_is_and_a_long_gap_starts_a_clip():
    rows = np.r_[0:400:4, 600:1000:4]
    given = human_routine(10, 0, fps=120)[rows].replace(frame=rows)
    prepared = prepare_library(given)
    assert prepared.fps == 30 and (prepared.positions == given.positions).all()
    assert prepared.clip.tolist() == [0] * 100 + [1] * 100


def test_a_person_may_have_a_tailbone(person):
    assert axes.human_scale(with_points(person, tailbone=person.positions[:, 7]))
    assert not axes.human_scale(with_points(person, TailBase=person.positions[:, 7]))
