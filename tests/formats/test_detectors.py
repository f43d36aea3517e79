"""OpenPose, AlphaPose, MMPose, COCO, YOLO and VideoPose3D, on files laid out as they write them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from posekin import InputError, Poses, read, write
from posekin.poses.layouts import LAYOUTS


def flat(points, third=0.9):
    return np.c_[points, np.full(len(points), third)].ravel().tolist()


@pytest.fixture
def openpose(saved):
    def save(frames, name="run_{}.json"):
        for number, people in frames.items():
            people = [p if isinstance(p, dict) else {"pose_keypoints_2d": flat(p)} for p in people]
            content = {"version": 1.3, "people": [{"person_id": [-1], **p} for p in people]}
            path = saved("frames/" + name.format(number), json.dumps(content))
        return path.parent

    return save


@pytest.mark.parametrize("layout", ["body25", "body25b", "coco18", "halpe26"])
def test_people_are_followed_through_changes_of_order_and_absent_frames(layout, openpose, walker):
    near, far = walker(layout), walker(layout, x=900, size=1.5)
    frames = {i: [far[i], near[i]][:: (-1) ** i] for i in range(12) if i != 5} | {12: []}
    poses = read(openpose(frames))
    assert poses.keypoints == LAYOUTS[layout].keypoints and poses.is_video and poses.fps is None
    assert_array_equal(poses.positions[0], far[0])
    main = poses[poses.individual == "person1"]
    assert_array_equal(main.positions, np.delete(near, 5, axis=0))
    assert 5 not in main.frame and set(poses.individual) == {"person1", "person2"}


def test_photographs_are_not_a_video(openpose, walker):
    folder = openpose({i: [walker(x=300 + 200 * (i % 3))[0]] for i in range(9)}, "IMG_{}.json")
    assert not read(folder).is_video
    assert read(folder, fps=2).is_video


def test_missing_and_doubtful_points_hands_and_placeholders(openpose, walker):
    body = flat(walker("body25")[0])
    body[3:9] = [0, 0, 0, 1079, 5, 0.04]
    person = {"pose_keypoints_2d": body, "hand_left_keypoints_2d": [],
              "hand_right_keypoints_2d": flat(np.full((21, 2), 50))}  # fmt: skip
    path = openpose({0: [{}, person]}) / "run_0.json"
    poses = read(path, layout="BODY_25")
    assert poses.positions.shape == (1, 46, 2) and poses.keypoints[25] == "right_hand_root"
    assert_array_equal(poses.positions[0, 1:3, 0], [np.nan, 1079])
    assert np.isnan(poses.usable()[0, 2]).all()
    assert read(path, layout="body25", min_confidence=0).usable()[0, 2, 0] == 1079


def test_normalised_openpose_needs_the_image_size_and_goes_back_so(openpose, walker, tmp_path):
    folder = openpose({i: [points / (1000, 800)] for i, points in enumerate(walker("body25"))})
    with pytest.raises(InputError, match="--image-size"):
        read(folder)
    poses = read(folder, image_size=(1000, 800))
    assert_allclose(poses.positions, walker("body25"))
    poses.positions[3, 0] = (500, 200)
    write(poses, tmp_path / "out")
    changed = [
        f for f in folder.iterdir() if f.read_text() != (tmp_path / "out" / f.name).read_text()
    ]
    assert [file.name for file in changed] == ["run_3.json"]
    person = json.loads((tmp_path / "out/run_3.json").read_text())["people"][0]
    assert person["pose_keypoints_2d"][:3] == [0.5, 0.25, 0.9]


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ('{"people": [{"pose', "line 1"), ("[" * 5000, "depth"), ("{}", "no list"),
     ('{"people": [{"pose_keypoints_2d": [1, 2, 3]}]}', "lists 3 values")],
    ids=["empty", "cut", "deep", "other", "short"],
)  # fmt: skip
def test_a_damaged_frame_is_named(content, message, openpose, walker):
    folder = openpose({i: [points] for i, points in enumerate(walker("body25"))})
    (folder / "run_7.json").write_text(content)
    with pytest.raises(InputError, match=rf"run_7\.json.*{message}"):
        read(folder)


def test_points_that_make_no_body_ask_for_the_layout(openpose):
    folder = openpose({i: [np.random.default_rng(i).uniform(9, 99, (25, 2))] for i in range(9)})
    with pytest.raises(InputError, match="--layout to body25, body25b"):
        read(folder)
    with pytest.raises(InputError, match="coco17 layout has 17 points"):
        read(folder, layout="coco17")


def test_new_openpose_files_put_each_point_where_openpose_does(tmp_path, walker):
    names = [*LAYOUTS["coco17"].keypoints[:16], "tail"]
    written = write(Poses(walker(), names, fps=30), tmp_path / "run", format="openpose")
    person = json.loads((tmp_path / "run/run_000000000002_keypoints.json").read_text())["people"][0]
    points = np.reshape(person["pose_keypoints_2d"], (25, 3))
    assert_array_equal(points[2], [*walker()[2, names.index("right_shoulder")], 1])
    assert not points[8].any() and "OpenPose has no place for tail." in written.notes


def detector_files(points):
    named = {"keypoint_id2name": dict(enumerate(LAYOUTS["coco17"].keypoints))}
    instances = [[{"keypoints": p.tolist(), "keypoint_scores": [1.06] * 17}] for p in points]
    by_name = sorted(range(len(points)), key=str)
    return {
        "alphapose": [{"image_id": f"{i}.jpg", "keypoints": flat(points[i], 2.5), "idx": [0.0]}
                      for i in by_name],
        "open": {f"{i}.jpg": {"version": "AlphaPose v0.3",
                              "people": [{"pose_keypoints_2d": flat(points[i])}]} for i in by_name},
        "cmu": {f"{i}.jpg": {"version": "AlphaPose v0.3", "bodies": [{"joints": flat(points[i])}]}
                for i in by_name},
        "inferencer": [{"frame_id": i, "instances": each} for i, each in enumerate(instances)],
        "demo": {"meta_info": named, "instance_info": [{"frame_id": i + 1, "instances": each}
                                                       for i, each in enumerate(instances)]},
    }  # fmt: skip


@pytest.mark.parametrize("kind", ["alphapose", "open", "cmu", "inferencer", "demo"])
def test_a_detectors_json_is_a_track_and_takes_an_edit(kind, saved, walker, tmp_path):
    points = walker()
    poses = read(saved("a.json", json.dumps(detector_files(points)[kind])))
    assert poses.keypoints == LAYOUTS["coco17"].keypoints and len(poses.tracks()) == 1
    assert_array_equal(poses.positions, points)
    assert poses.frame[0] == (kind == "demo")
    points[10, 3] = (7.5, 8.5)
    write(poses.replace(positions=points), tmp_path / "b.json")
    assert json.dumps(json.loads((tmp_path / "b.json").read_text())) == json.dumps(
        detector_files(points)[kind]
    )


def test_alphaposes_own_tracks_are_kept(saved, walker):
    entries = detector_files(walker())["alphapose"]
    entries = [entry | {"idx": 4 + (i % 2)} for i, entry in enumerate(entries)]
    assert set(read(saved("a.json", json.dumps(entries))).individual) == {"4", "5"}


def test_coco_annotations_with_two_categories(saved, tmp_path):
    content = {
        "images": [{"id": 9, "file_name": "a.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 1, "keypoints": ["a", "b"], "skeleton": [[1, 2]]},
                       {"id": 2, "keypoints": ["c", "a"]}, {"id": 3}],
        "annotations": [
            {"image_id": 9, "category_id": 1, "keypoints": [1, 2, 1, 5, 5, 0], "num_keypoints": 1},
            {"image_id": 9, "category_id": 3, "bbox": [0, 0, 1, 1]},
            {"image_id": 9, "category_id": 2, "keypoints": [3, 4, 2, 5, 6, 2]},
        ],
    }  # fmt: skip
    poses = read(saved("a.json", json.dumps(content)))
    assert (poses.keypoints, poses.image_size, poses.labelled) == (("a", "b", "c"), (64, 48), True)
    assert_array_equal(poses.positions[..., 0], [[1, np.nan, np.nan], [5, np.nan, 3]])
    assert poses.edges.tolist() == [[0, 1]] and not poses.is_video
    poses.positions[:, 1] = (7, 8)
    write(poses, tmp_path / "b.json")
    content["annotations"][0] |= {"keypoints": [1, 2, 1, 7, 8, 2], "num_keypoints": 2}
    assert json.loads((tmp_path / "b.json").read_text()) == content


def test_coco_wholebody_has_its_feet_face_and_hands(saved, walker, tmp_path):
    body = flat(walker()[0], 2)
    entry = {"image_id": 1, "category_id": 1, "keypoints": body, "num_keypoints": 17,
             "lefthand_kpts": [0.0] * 63, "lefthand_valid": False, "righthand_kpts": [4, 4, 1] * 21,
             "face_kpts": [2, 2, 0.6] * 68, "foot_kpts": [1, 1, 2] * 6}  # fmt: skip
    category = {"id": 1, "keypoints": LAYOUTS["coco17"].keypoints}
    content = {"categories": [category], "annotations": [entry]}
    poses = read(saved("a.json", json.dumps(content)))
    assert poses.keypoints == LAYOUTS["wholebody133"].keypoints and poses.labelled
    expected = np.repeat([1, 2, np.nan, 4], [6, 68, 21, 21])
    assert_array_equal(poses.usable()[0, :, 0], np.r_[body[::3], expected])
    poses.positions[0, poses.keypoints.index("left_thumb1")] = (7, 8)
    write(poses, tmp_path / "b.json")
    entry["lefthand_kpts"][3:6], entry["lefthand_valid"] = (7, 8, 2), True
    assert json.loads((tmp_path / "b.json").read_text())["annotations"] == [entry]


def test_coco_pictures_named_by_text_are_in_natural_order(saved):
    entries = [{"image_id": f"f{i}", "category_id": 1, "keypoints": [i, 1, 2]} for i in (10, 2)]
    content = {"categories": [{"id": 1, "keypoints": ["a"]}], "annotations": entries}
    assert read(saved("a.json", json.dumps(content))).frame.tolist() == [1, 0]


def test_an_edit_keeps_nan_and_infinity_apart_from_null(saved, walker, tmp_path):
    frames = detector_files(walker())["inferencer"]
    frames[0]["other"] = [np.nan, None, np.inf, -np.inf, "a, NaN, b"]
    poses = read(saved("a.json", json.dumps(frames)))
    poses.positions[2, 0] = frames[2]["instances"][0]["keypoints"][0] = [np.nan, np.nan]
    write(poses, tmp_path / "b.json")
    assert json.dumps(json.loads((tmp_path / "b.json").read_text())) == json.dumps(frames)


def test_json_may_hold_nan_and_null(saved, walker):
    entries = [{"image_id": i, "keypoints": flat(p, 0.7)} for i, p in enumerate(walker())]
    entries[1]["keypoints"][0], entries[2]["keypoints"][3] = np.nan, None
    entries[3]["remark"] = 'the "keypoints": [1, 2] of a ] joker'
    path = saved("a.json", text := json.dumps(entries, indent=2))
    expected = walker()
    expected[1, 0] = expected[2, 1] = np.nan
    assert_array_equal(read(path).usable(), expected)
    with pytest.raises(InputError, match="cut short at line"):
        read(saved("b.json", text[:-500]))


@pytest.mark.parametrize("third", [0, 1, 0.7])
def test_coco_results_whatever_their_third_number(third, saved, walker):
    entries = [{"image_id": i, "keypoints": flat(p, third)} for i, p in enumerate(walker())]
    poses = read(saved("a.json", json.dumps(entries)))
    assert_array_equal(poses.usable(), walker())
    assert not poses.is_video and not poses.labelled


@pytest.fixture
def yolo(saved, walker):
    def save(third, tail="", copies=1):
        for i, points in enumerate(walker() / (1000, 800)):
            box = [*(points.min(axis=0) + points.max(axis=0)) / 2, *np.ptp(points, axis=0)]
            cells = [0, *box, *(flat(points, third) if third else points.ravel())]
            path = saved(
                f"set/labels/v_{i}.txt", (" ".join(map(str, cells)) + tail + "\n") * copies
            )
        saved("set/labels/v_12.txt", "")
        return path.parent

    return save


@pytest.mark.parametrize("third", [None, 2, 0.9])
@pytest.mark.parametrize("tail", ["", " 0.8", " 3", " 0.8 3"])
def test_yolo_lines_are_understood_whatever_follows_the_points(third, tail, yolo, walker):
    poses = read(yolo(third, tail, copies=2), image_size="1000x800")
    assert_allclose(poses.positions, walker())
    assert set(poses.individual) == {"3" if "3" in tail else "person1"}


def test_yolo_takes_names_and_sizes_from_its_dataset_and_an_edit_back(yolo, saved, tmp_path):
    folder = yolo(2)
    with pytest.raises(InputError, match="--image-size"):
        read(folder)
    saved("set/data.yaml", f"kpt_shape: [17, 3]\nkpt_names:\n  0: {list('abcdefghijklmnopq')}\n")
    (tmp_path / "set/images").mkdir()
    for i in range(12):
        Image.new("1", (50, 40)).save(tmp_path / f"set/images/v_{i}.png")
    poses = read(tmp_path / "set")
    assert (poses.keypoints[1], poses.image_size) == ("b", (50, 40))
    poses.positions[2, 0], poses.positions[2, 1] = (25, 10), np.nan
    write(poses, tmp_path / "out")
    before, after = (np.loadtxt(f / "v_2.txt") for f in (folder, tmp_path / "out"))
    before[5:11] = (0.5, 0.25, 2, 0, 0, 0)
    assert_array_equal(after, before)


def test_videopose3d_in_and_back(walker, tmp_path):
    points = walker().astype("f4")
    metadata = {"layout_name": "coco", "video_metadata": {"v.mp4": {"w": 1000, "h": 800}}}
    videos = {"v.mp4": {"custom": [points, points[:5]]}}
    np.savez_compressed(tmp_path / "a.npz", positions_2d=videos, metadata=metadata)
    poses = read(tmp_path / "a.npz")
    assert (poses.image_size, [len(rows) for rows in poses.tracks()]) == ((1000, 800), [12, 5])
    assert_array_equal(poses.positions[:12], points)
    poses.positions[13, 0] = 7
    write(poses, tmp_path / "b.npz", format="videopose3d")
    back = np.load(tmp_path / "b.npz", allow_pickle=True)
    assert back["metadata"].item() == metadata
    assert_array_equal(back["positions_2d"].item()["v.mp4"]["custom"][1], poses.positions[12:])


def test_videopose3ds_output_is_in_the_h36m_layout(walker, tmp_path):
    np.save(tmp_path / "a.npy", np.pad(walker("h36m") / 300, ((0, 0), (0, 0), (0, 1))))
    poses = read(tmp_path / "a.npy")
    assert poses.keypoints == LAYOUTS["h36m"].keypoints and poses.n_dims == 3 and poses.is_video


def test_coco_with_named_edges_and_null_tracks(saved):
    category = {"id": 1, "keypoints": ["a", "b"], "skeleton": [["b", "a"]]}
    entry = {"image_id": 1, "category_id": 1, "keypoints": [1, 2, 2, 3, 4, 2], "track_id": None}
    poses = read(saved("a.json", json.dumps({"categories": [category], "annotations": [entry]})))
    assert poses.edges.tolist() == [[1, 0]] and poses.individual is None


@pytest.mark.parametrize("spelt", [int, float, str])
def test_coco_frames_are_the_images_numbers_however_they_are_spelt(spelt, saved):
    entries = [{"image_id": spelt(i), "category_id": 1, "keypoints": [i, 1, 2]} for i in (10, 2)]
    content = {"categories": [{"id": 1, "keypoints": ["a"]}], "annotations": entries}
    assert read(saved("a.json", json.dumps(content))).frame.tolist() == [10, 2]


def test_a_point_filled_in_a_new_coco_file_reads_back_as_present(tmp_path):
    poses = Poses([[[30, 40], [50, 60]]], "ab", confidence=[[0, 0.9]], changed=[[True, False]])
    write(poses, tmp_path / "a.json")
    assert_array_equal(read(tmp_path / "a.json").usable(), poses.positions)


@pytest.mark.parametrize(
    ("tail", "message"), [(" x", "has 'x' where a number"), ("", "is cut short")]
)
def test_a_damaged_yolo_line_is_named(tail, message, yolo):
    file = yolo(2) / "v_4.txt"
    file.write_text("\n" + file.read_text().rpartition(" ")[0] + tail)
    with pytest.raises(InputError, match=rf"v_4\.txt, line 2, {message}"):
        read(file.parent, image_size="1000x800")
