import numpy as np
import pytest

from posekin.errors import InputError
from posekin.poses.names import canonical, is_symmetric, match, mirror_order, side_pairs, views

LIMBS = ["shoulder", "elbow", "wrist", "hip", "knee", "ankle", "toe"]
# A pattern, its two sides, the names of LIMBS, and other names on each side.
SCHEMES = {
    "openpose": ("{s}{}", "L R", "Shoulder Elbow Wrist Hip Knee Ankle -", "Eye BigToe Heel"),
    "mediapipe": ("{s}_{}", "LEFT RIGHT", "SHOULDER ELBOW WRIST HIP KNEE ANKLE -", "FOOT_INDEX"),
    "h36m": ("{s}_{}", "left right", "shoulder elbow wrist hip knee foot -", ""),
    "cmu": ("{s}{}", "Left Right", "Arm ForeArm Hand UpLeg Leg Foot ToeBase", "Shoulder"),
    "mixamo": ("mixamorig1:{s}{}", "Left Right", "Arm ForeArm Hand UpLeg Leg Foot ToeBase",
               "Shoulder Toe_End"),
    "asf": ("{s}{}", "l r", "humerus radius hand femur tibia foot toes", "hipjoint clavicle wrist"),
    "poser": ("{s}{}", "l r", "Shldr ForeArm Hand Thigh Shin Foot Foot_end", "Collar Buttock"),
    "genesis": ("{s}{}", "l r", "ShldrBend ForearmBend Hand ThighBend Shin Foot Toe", "ShldrTwist"),
    "biped": ("Bip01 {s} {}", "L R", "UpperArm Forearm Hand Thigh Calf Foot Toe0", "Clavicle"),
    "unreal": ("{}_{s}", "l r", "upperarm lowerarm hand thigh calf foot ball", "upperarm_twist_01"),
    "xsens": ("{s}{}", "Left Right", "Shoulder Elbow Wrist Hip Knee Ankle Toe", "Collar"),
    "mvnx": ("{s}{}", "Left Right", "UpperArm ForeArm Hand UpperLeg LowerLeg Foot Toe", "Shoulder"),
    "smpl": ("m_avg_{s}_{}", "L R", "Shoulder Elbow Wrist Hip Knee Ankle Foot", "Collar Hand"),
    "blender": ("{}.{s}", "L R", "upper_arm forearm hand thigh shin foot toe", "shoulder pelvis"),
    "character": ("Anna_{s}{}", "Left Right", "Arm ForeArm Hand UpLeg Leg Foot ToeBase", ""),
    "markers": ("{s}{}", "L R", "Shoulder Elbow Wrist - Knee Ankle Toe", "Thigh UpperArm Shin"),
}  # fmt: skip


def paired(names, stated=None):
    return {(names[left], names[right]) for left, right in side_pairs(names, stated)}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_limb_joints_are_found_in_any_order(scheme):
    pattern, sides, limbs, others = SCHEMES[scheme]
    expected, names = {}, []
    for side, mark in zip(("left", "right"), sides.split(), strict=True):
        names += [pattern.format(w, s=mark) for w in f"{limbs} {others}".split() if w != "-"]
        for joint, word in zip(LIMBS, limbs.split(), strict=True):
            expected[f"{side}_{joint}"] = None if word == "-" else pattern.format(word, s=mark)
    names = list(np.random.default_rng(0).permutation(names))
    found = [names[i] if i >= 0 else None for i in match(names, list(expected))]
    assert found == list(expected.values())
    assert len(side_pairs(names)) == len(names) // 2


def test_the_hierarchy_tells_a_collar_from_a_shoulder():
    names = ["Chest", "LeftShoulder", "LeftArm", "LeftElbow"]
    assert canonical(names, np.arange(4) - 1)[1:3] == ("left_collar", "left_shoulder")
    assert canonical(names)[1:3] == ("left_shoulder", "left_arm")


def test_a_detectors_head_is_the_top_of_the_head():
    assert canonical(["Nose", "Neck", "Head", "LBigToe", "RBigToe"])[2] == "head_top"
    assert canonical(["Nose", "Neck", "Head", "Hip_L", "Hip_R"])[2] == "head"
    h36m = [f"{side}_{joint}" for side in "lr" for joint in SCHEMES["h36m"][2].split()[:6]]
    assert canonical(["head", "root", "spine", "thorax", "neck_base", *h36m])[:2] == (
        "head_top",
        "pelvis",
    )


@pytest.mark.parametrize(
    "names",
    [
        "left_thumb1 left_forefinger2 left_pinky_finger3",
        "LEFT_THUMB_CMC LEFT_INDEX_FINGER_PIP LEFT_PINKY_DIP",
        "LeftHandThumb1 LeftHandIndex2 LeftHandPinky3",
        "thumb.01.L f_index.02.L f_pinky.03.L",
        "Bip01_L_Finger0 Bip01_L_Finger11 Bip01_L_Finger42",
    ],
)
def test_fingers_are_numbered_alike(names):
    assert canonical(names.split()) == ("left_thumb_1", "left_index_2", "left_pinky_3")


def test_two_points_are_never_merged():
    rng = np.random.default_rng(0)
    words = "LHip left_hip HipL a:LHip b:LHip LeftUpLeg lhip Hip hips root nose snout 1_1 11 _ 左"
    for _ in range(200):
        ours, theirs = (list(rng.permutation(words.split())[: rng.integers(1, 16)]) for _ in "ab")
        assert len(set(canonical(ours))) == len(ours)
        found = match(ours, theirs)
        assert len(set(found[found >= 0])) == (found >= 0).sum()
        order = mirror_order(ours)
        assert (order[order] == np.arange(len(ours))).all()


def test_other_skeletons_match_across_spellings():
    found = match(["tailbase", "leftear", "snout", "x"], ["Nose", "EarL", "Tail(base)", "EarR"])
    assert found.tolist() == [2, 1, 0, -1]


def test_a_subset_keeps_the_meaning_of_its_names():
    assert match(["HandL"], ["WristL", "HandL"]).tolist() == [-1, 0]


def test_rigifys_numbered_spine_has_a_pelvis_a_neck_and_a_head():
    names = canonical(["DEF-spine", *(f"DEF-spine.00{i}" for i in range(1, 7))])
    assert (names[0], names[4], names[6]) == ("pelvis", "neck", "head")


def test_side_pairs_come_from_real_names():
    pairs = {("leftear", "rightear"), ("forelegL1", "forelegR1"), ("forelegL2", "forelegR2"),
             ("paw1LH_top", "paw4RH_top"), ("paw2LF_top", "paw3RF_top"), ("LASI", "RASI"),
             ("paw1LH_bot", "paw4RH_bot"), ("Lisfranc_L", "Lisfranc_R"), ("RL_paw", "RR_paw"),
             ("L_R_toe", "R_R_toe"), ("Left_fhip", "Right_fhip"), ("lwing", "rwing")}  # fmt: skip
    single = ["obsLow_bot", "obsHigh_bot", "LowerBack", "Root", "tail", "PEL_ML", "Floor1", "lip"]
    assert paired([*single, *sorted(name for pair in pairs for name in pair)]) == pairs


def test_stated_pairs_come_first():
    names = ["a", "b", "earL", "earR", "eyeL", "eyeR"]
    assert paired(names, [("a", "b"), (2, 5)]) == {("a", "b"), ("earL", "eyeR")}
    with pytest.raises(InputError, match="one pair only"):
        side_pairs(names, [("a", "b"), ("a", "earL")])


def test_only_a_body_with_both_sides_is_symmetric():
    assert is_symmetric(["nose", "earL", "earR", "rear"])
    assert not is_symmetric(["wrist", "thumb1", "index1"])
    assert not is_symmetric(["LAsis", "RAsis", "RPatella"])


def test_views_need_repeated_keypoints():
    names = ["nose_top", "tail_top", "obs_top", "nose_bot", "tail_bot", "obsLow_bot"]
    assert views(names).tolist() == [0, 0, 0, 1, 1, 1]
    assert views(["cam1_nose", "cam2_nose", "cam1_tail", "cam2_tail"]).tolist() == [0, 1, 0, 1]
    assert not views(["head", "head_top", "neck", "lip_top", "lip_bottom"]).any()
