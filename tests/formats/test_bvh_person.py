"""A person on posekin's own rig and on a user's. pybvh reads what is written."""

import re
import warnings

import numpy as np
import pybvh
import pytest
from scipy.spatial.transform import Rotation

from posekin import Poses, read, write
from posekin.body.human.anatomy import ADULT, KEYPOINTS, PARENTS, assemble
from posekin.errors import InputError

FPS, N, LEG = 30, 90, 0.84
TIME = np.arange(N)[:, None] / FPS
X, Y, Z = np.eye(3)
HEAD_TURN, TOE_OUT = 50 * np.sin(2 * TIME), 25
SIDES = {"left": 1, "right": -1}


def turn(axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True)


def squatter(size=1.0, pace=1.0):
    """Someone who squats with both feet still, bows, waves and looks about. The floor is zero."""
    depth = (1 - np.cos(3 * pace * TIME)) / 2
    hips = np.array([0, 0.875, 0]) - depth * [0, 0.3, 0.1]
    bow, head = turn("X", 40 * depth), turn("Y", HEAD_TURN)
    at = {"sacrum": hips + bow.apply([0, 0.081, -0.099])}
    at |= {name: hips + bow.apply(y * Y) for name, y in (("spine", 0.25), ("neck", 0.56))}
    at["head"] = at["neck"] + 0.11 * Y
    at["head_top"] = at["head"] + 0.162 * Y
    at["nose"] = at["head"] + head.apply([0, 0.036, 0.11])
    for side, sign in SIDES.items():
        foot, hip = turn("Y", sign * TOE_OUT), hips + sign * 0.1 * X
        ankle = np.array([sign * 0.15, 0.043, 0]) + 0 * TIME
        forward = np.cross(ankle - hip, foot.apply(X))
        bend = np.sqrt(LEG**2 - np.sum((ankle - hip) ** 2, axis=1, keepdims=True)) / 2
        shoulder = hips + bow.apply([sign * 0.18, 0.513, 0])
        arm = bow * turn(
            "ZYX", np.hstack([40 * np.sin(TIME) - 60, -50 * depth, 20 * TIME]) * [sign, sign, 1]
        )
        elbow = shoulder + arm.apply(sign * 0.29 * X)
        parts = {
            "ear": at["head"] + head.apply([sign * 0.075, 0.025, 0.002]),
            "shoulder": shoulder,
            "elbow": elbow,
            "wrist": elbow + (arm * turn("Y", -sign * (50 + 20 * depth))).apply(sign * 0.26 * X),
            "hip": hip,
            "knee": (hip + ankle) / 2 + bend * unit(forward),
            "ankle": ankle,
            "heel": ankle + foot.apply([0, -0.043, -0.041]),
            "big_toe": ankle + foot.apply([-sign * 0.003, -0.043, 0.168]),
            "small_toe": ankle + foot.apply([sign * 0.038, -0.043, 0.138]),
        }
        at |= {f"{side}_{part}": place for part, place in parts.items()}
    return Poses(size * np.stack(list(at.values()), axis=1), list(at), fps=FPS, units="m", up="y")


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def degrees(a, b):
    return np.degrees(np.arccos(np.clip((unit(a) * unit(b)).sum(axis=-1), -1, 1)))


def point(poses, name):
    return poses.positions[:, poses.keypoints.index(name)]


NAMES = {
    "mixamo": "Hips Spine Spine1 Spine2 Neck Head @Shoulder @Arm @ForeArm @Hand @HandIndex1 @UpLeg "
    "@Leg @Foot @ToeBase",
    "rigify": "spine spine.001 spine.002 spine.003 spine.004 spine.006 shoulder.# upper_arm.# "
    "forearm.# hand.# f_index.01.# thigh.# shin.# foot.# toe.#",
    "cmu": "Hips LowerBack Spine Spine1 Neck Head @Shoulder @Arm @ForeArm @Hand @FingerBase @UpLeg "
    "@Leg @Foot @ToeBase",
}
ROLES = "hips s1 s2 s3 neck head collar shoulder elbow wrist finger hip knee ankle toe"


class Character:
    """A rig with long thighs, wide hips and high ankles, whose leg is `scale` long."""

    def __init__(self, names="mixamo", prefix="", scale=1.0, up="y", droop=0, extras=False):
        self.scale, self.axes = scale, turn("X", 90 if up == "z" else 0)
        spelled = dict(zip(ROLES.split(), NAMES[names].split(), strict=True))
        self.name = lambda role, side="left": (
            prefix + spelled[role].replace("@", side.title()).replace("#", side[0].upper())
        )

        def chain(side, links):
            nodes = [(None, links.pop()[1], [])]
            for role, offset in reversed(links):
                if extras and role in ("knee", "wrist"):  # a twist bone halfway along the limb
                    offset = offset / 2
                    nodes = [
                        (f"{role}_twist_{side}", offset, [(self.name(role, side), offset, nodes)])
                    ]
                else:
                    nodes = [(self.name(role, side), offset, nodes)]
            return nodes

        arms, legs = [], []
        for side, sign in SIDES.items():
            out = turn("Z", -sign * droop).apply(sign * X)
            arm = [
                sign * 0.05 * X + 0.15 * Y,
                sign * 0.2 * X,
                0.4 * out,
                0.3 * out,
                0.1 * out,
                0.05 * out,
            ]
            arms += chain(side, list(zip([*ROLES.split()[6:11], ""], arm, strict=True)))
            leg = [sign * 0.15 * X - 0.05 * Y, -0.56 * Y, -0.44 * Y, 0.15 * Z - 0.1 * Y, 0.07 * Z]
            legs += chain(side, list(zip([*ROLES.split()[11:], ""], leg, strict=True)))
        nodes = arms + chain("left", [("neck", 0.2 * Y), ("head", 0.1 * Y), ("", 0.2 * Y)])
        for role in ("s3", "s2", "s1"):
            nodes = [(self.name(role), 0.14 * Y, nodes)]
        root = (self.name("hips"), 1.15 * Y, nodes + legs)
        self.root = ("Reference", 0 * Y, [root]) if extras else root

    def text(self, node=None):
        name, offset, children = node or self.root
        numbers = " ".join(f"{x:.6f}" for x in self.scale * self.axes.apply(offset))
        if not name:
            return f"End Site\n{{\nOFFSET {numbers}\n}}\n"
        title, moves = (
            ("JOINT", "3") if node else ("HIERARCHY\nROOT", "6 Xposition Yposition Zposition")
        )
        head = f"{title} {name}\n{{\nOFFSET {numbers}\n"
        head += f"CHANNELS {moves} Zrotation Yrotation Xrotation\n"
        return head + "".join(map(self.text, children)) + "}\n"

    def wearing(self, poses, folder, text=None):
        """Write the poses onto it. Calling it then gives a joint's places, y-up and in legs."""
        (folder / "rig.bvh").write_text(text or self.text())
        write(poses, folder / "out.bvh", rig=folder / "rig.bvh")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.bvh = pybvh.read_bvh_file(folder / "out.bvh")
        return self

    def __call__(self, role, side="left", end=False):
        joint = [node.name for node in self.bvh.nodes].index(self.name(role, side)) + end
        return self.axes.inv().apply(self.bvh.node_positions()[:, joint]) / self.scale

    def angles(self, role, side="left"):
        return np.degrees(
            self.bvh.joint_angles[:, self.bvh.joint_names.index(self.name(role, side))]
        )


CHARACTERS = [
    {"prefix": "mixamorig:", "scale": 85},
    {"names": "rigify", "up": "z", "droop": 45},
    {"names": "rigify", "prefix": "DEF-", "up": "z", "droop": 30, "extras": True, "scale": 0.4},
    {"names": "cmu", "scale": 14, "droop": 90},
]


@pytest.mark.parametrize("options", CHARACTERS)
def test_a_character_takes_the_pose_with_its_feet_planted(tmp_path, options):
    person = squatter()
    rig = Character(**options).wearing(person, tmp_path)
    for side, sign in SIDES.items():
        for a, b, most in (
            ("shoulder", "elbow", 0.01),
            ("elbow", "wrist", 0.01),
            ("hip", "knee", 10),
        ):
            wanted = point(person, f"{side}_{b}") - point(person, f"{side}_{a}")
            assert degrees(rig(b, side) - rig(a, side), wanted).max() < most
        assert np.ptp(rig("toe", side), axis=0).max() < 0.006
        assert np.abs(rig("ankle", side)[:, 1] - 0.1).max() < 0.006
        toes = rig("toe", side, end=True) - rig("toe", side)
        assert degrees(toes, turn("Y", sign * TOE_OUT).apply(Z)).max() < 2
    trunk = sum(rig("shoulder", side) - rig("hip", side) for side in SIDES)
    assert degrees(trunk, point(person, "neck") - point(person, "spine")).max() < 1
    assert np.ptp(rig("hip")[:, 1]) == pytest.approx(0.3 / LEG, abs=0.02)


def test_the_hierarchy_is_kept_and_only_the_root_moves(tmp_path):
    character = Character(**CHARACTERS[2]).wearing(squatter(), tmp_path)
    motionless = character.text() + "MOTION\nFrames: 0\nFrame Time: 0.01\n"
    before = re.findall(r"[A-Za-z]\S*", character.text())
    written = (tmp_path / "out.bvh").read_text()
    assert re.findall(r"[A-Za-z]\S*", written.split("MOTION")[0]) == before
    assert not character.angles("finger").any()
    character.wearing(squatter(), tmp_path, motionless)
    assert (tmp_path / "out.bvh").read_text() == written


def test_elbows_and_knees_are_hinges_and_the_head_turns(tmp_path):
    rig = Character().wearing(squatter(), tmp_path)
    elbow, knee = rig.angles("elbow", "right"), rig.angles("knee")  # about z, y and x
    assert elbow[:, 1].min() > 45 and np.abs(elbow[:, [0, 2]]).max() < 5
    assert knee[:, 2].max() > 90 and np.abs(knee[:, :2]).max() < 8
    roles = ("hips", "s1", "s2", "s3", "neck", "head")
    head = Rotation.identity(N)
    for role in roles:
        head = head * turn("ZYX", rig.angles(role))
    assert np.degrees((head.inv() * turn("Y", HEAD_TURN)).magnitude()).max() < 1


def test_a_rig_whose_offsets_make_no_body_stands_as_in_its_first_frame(tmp_path):
    character = Character()
    usual = character.wearing(squatter(), tmp_path)("toe")
    name, offset, (spine, *legs) = character.root
    flip = turn("Z", 180)

    def flipped(node):
        return node[0], flip.apply(node[1]), [flipped(child) for child in node[2]]

    legs = [(hip, at, [flipped(node) for node in below]) for hip, at, below in legs]
    character.root = name, offset, [spine, *legs]
    with pytest.raises(InputError, match=r"rig\.bvh: It stands neither"):
        character.wearing(squatter(), tmp_path)
    joints = re.findall(r"(?:ROOT|JOINT) (\S+)", character.text())
    frame = "0 1.15 0 " + " ".join(f"{180 * name.endswith('UpLeg')} 0 0" for name in joints)
    text = character.text() + f"MOTION\nFrames: 1\nFrame Time: 0.01\n{frame}\n"
    np.testing.assert_allclose(
        character.wearing(squatter(), tmp_path, text)("toe"), usual, atol=1e-4
    )


def with_contact(poses, down):
    feet = [name.endswith(("heel", "toe")) for name in poses.keypoints]
    return poses.replace(contact=1.0 * down * feet)


def test_contact_pins_feet_that_wander_too_fast_to_seem_still(tmp_path):
    person = squatter()
    person = person.replace(positions=person.positions + (0.05 * np.sin(12 * TIME) * Z)[:, None])
    assert np.ptp(Character().wearing(person, tmp_path)("toe")[:, 2]) > 0.05
    pinned = Character().wearing(with_contact(person, TIME >= 0), tmp_path)
    assert np.ptp(pinned("toe")[:, 2]) < 0.006


def test_a_treadmill_and_a_jump_are_scaled_to_the_leg_and_not_pinned(tmp_path):
    person = squatter(size=0.7)
    flight = np.maximum(0.3 - 4.9 * (TIME - 2.1) ** 2, 0)
    person = person.replace(positions=person.positions + (TIME * Z + flight * Y)[:, None])
    toe = Character(scale=85).wearing(with_contact(person, flight == 0), tmp_path)("toe")
    assert np.ptp(toe[:, 2]) == pytest.approx(TIME.max() / (0.7 * LEG), rel=0.02)
    np.testing.assert_allclose(toe[:, 1:2], flight / (0.7 * LEG), atol=0.02)


def test_toes_stay_on_the_floor_as_the_heel_rises(tmp_path):
    person = squatter()[np.zeros(N, int)]
    rise = 15 * TIME
    for side, sign in SIDES.items():
        roll = Rotation.from_rotvec(rise * turn("Y", sign * TOE_OUT).apply(X), degrees=True)
        tip, before = point(person, f"{side}_big_toe").copy(), point(person, f"{side}_ankle").copy()
        for part in ("heel", "small_toe"):
            point(person, f"{side}_{part}")[:] = tip + roll.apply(
                point(person, f"{side}_{part}") - tip
            )
    lift = tip + roll.apply(before - tip) - before
    above = [not name.endswith(("heel", "toe")) for name in person.keypoints]
    person.positions[:, above] += (lift * [0, 1, 1])[:, None]
    rig = Character().wearing(person, tmp_path)
    assert np.abs(rig("toe", end=True)[:, 1]).max() < 0.006
    assert np.ptp(rig("toe", end=True)[:, 2]) < 0.015 and np.ptp(rig("ankle")[:, 1]) > 0.1


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(2)])
@pytest.mark.parametrize(
    "lacking", ["^$", "heel|small|ear|nose|top|s[ap]|neck", "toe|heel|head|neck"]
)
def test_gaps_few_keypoints_and_few_frames_give_whole_files(tmp_path, rows, lacking):
    person = squatter()
    person.positions[20:30] = person.positions[50:, 3] = person.positions[40, 8] = np.nan
    person.positions[60] = 0  # as some programs write a lost frame
    person = person.select([k for k in person.keypoints if not re.search(lacking, k)])[rows]
    rig = Character().wearing(person, tmp_path)
    assert np.isfinite(rig.bvh.node_positions()).all() and len(rig("toe")) == len(person)
    assert min(rig("toe", end=end)[:55, 1].min() for end in (False, True)) > -0.01
    write(person, tmp_path / "own.bvh")
    assert np.isfinite(read(tmp_path / "own.bvh").positions).all()


def test_a_bvh_goes_onto_another_rig_and_not_back_onto_its_own(tmp_path):
    first = Character(**CHARACTERS[1]).wearing(squatter(), tmp_path)
    take = read((tmp_path / "out.bvh").rename(tmp_path / "take.bvh"), up="z")
    second = Character(**CHARACTERS[0]).wearing(take, tmp_path)
    for role in ("wrist", "knee", "toe", "head"):
        np.testing.assert_allclose(second(role), first(role), atol=0.02)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("LeftForeArm", "Bone"), "named as left_shoulder, left_elbow"),
        (lambda text: text.replace("6 Xposition Yposition Zposition", "3"), "position channels"),
        (
            lambda text: text.replace("Left", "@").replace("Right", "Left").replace("@", "Right"),
            "exchanged",
        ),
        (lambda text: text[:-3], "not complete"),
    ],
)
def test_a_rig_that_is_no_person_is_refused(tmp_path, damage, message):
    with pytest.raises(InputError, match=rf"rig\.bvh: .*{message}"):
        Character().wearing(squatter(), tmp_path, damage(Character().text()))
    assert not (tmp_path / "out.bvh").exists()


def test_a_rig_in_another_format_is_refused(tmp_path):
    (tmp_path / "hero.fbx").write_bytes(b"Kaydara FBX Binary\0")
    with pytest.raises(InputError, match=r"hero\.fbx: It must be a \.bvh"):
        write(squatter(), tmp_path / "out.bvh", rig=tmp_path / "hero.fbx")


@pytest.mark.parametrize("drop", [0, 0.1])
def test_a_foot_with_no_heel_lies_flat_however_high_its_ankle_is(tmp_path, drop):
    person = squatter()
    person = person.select([name for name in person.keypoints if not re.search("heel|small", name)])
    for side in SIDES:
        point(person, f"{side}_big_toe")[:, 1] -= drop
    assert np.abs(Character().wearing(person, tmp_path)("ankle")[:, 1] - 0.1).max() < 0.01


def test_poses_that_are_no_whole_person_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"lack .*right_knee"):
        Character().wearing(squatter().select(range(19)), tmp_path)


def own_rig(poses, folder):
    write(poses, folder / "own.bvh")
    return read(folder / "own.bvh")


@pytest.mark.parametrize("lacking", ["^$", "heel|small|ear|nose|top|s[ap]|neck", "head|neck|spine"])
def test_our_rig_has_one_symmetric_rest_pose_and_no_bone_without_length(tmp_path, lacking):
    kept = [name for name in squatter().keypoints if not re.search(lacking, name)]
    lopsided = squatter(size=0.8, pace=2)[10:40]
    point(lopsided, "left_big_toe")[:] += 0.02
    point(lopsided, "right_shoulder")[:, 1] += 0.03
    first, second = (own_rig(take.select(kept), tmp_path).rig for take in (squatter(), lopsided))
    assert first.joints == second.joints
    assert degrees(first.offsets[1:], second.offsets[1:]).max() < 0.001
    assert np.linalg.norm(second.offsets[1:], axis=1).min() > 0.02
    for name, offset in zip(second.joints, second.offsets, strict=True):
        twin = second.offsets[
            second.joints.index(name.replace("left", "right").replace("Left", "Right"))
        ]
        assert "right" in name.lower() or (offset * [-1, 1, 1] == twin).all()


def test_a_person_with_parents_and_steady_bones_gets_our_rig_too(tmp_path):
    person = Poses(assemble(np.tile(np.eye(3), (2, 29, 1, 1)), ADULT), KEYPOINTS, fps=FPS)
    back = own_rig(person.replace(parents=PARENTS, up="y"), tmp_path)
    assert np.linalg.norm(back.rig.offsets[1:], axis=1).min() > 0.02
    assert np.abs(back.select(KEYPOINTS).positions - person.positions).max() < 0.005


def test_on_our_rig_the_head_and_feet_turn(tmp_path):
    person = squatter()
    back = own_rig(person, tmp_path).select(person.keypoints)
    assert np.linalg.norm(back.positions - person.positions, axis=2).max() < 0.002


def test_our_rig_can_be_a_later_take_s_character(tmp_path):
    first = own_rig(squatter(size=1.2), tmp_path)
    write(squatter(), tmp_path / "later.bvh", rig=tmp_path / "own.bvh")
    later = read(tmp_path / "later.bvh")
    np.testing.assert_array_equal(later.rig.offsets, first.rig.offsets)
    assert np.linalg.norm(later.positions - first.positions, axis=2).max() < 0.02


@pytest.mark.parametrize("frames", [np.arange(0, N, 3), np.r_[0:30, 30:N:2]])
def test_skipped_frames_and_a_variable_rate_keep_their_time(tmp_path, frames):
    person = squatter()
    skipping = person[frames].replace(frame=frames)
    variable = person[frames].replace(time=TIME[frames, 0])
    for take in (skipping, variable):
        back = own_rig(take, tmp_path)
        time = np.arange(len(back)) / back.fps
        assert time[-1] == pytest.approx(frames[-1] / FPS, abs=1e-4)
        wanted = np.interp(time, TIME[:, 0], point(person, "head")[:, 1])
        np.testing.assert_allclose(point(back, "head")[:, 1], wanted, atol=0.01)
