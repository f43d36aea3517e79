import numpy as np
import pytest
import sleap_io as sio
from numpy.testing import assert_array_equal

from posekin import read, write

POINTS = np.array([[1.0, 2], [30, 40], [np.nan, np.nan]])


def project(frames, tracked=True, corrected=()):
    """Two predicted animals in each frame; in `corrected` frames a person moved the first."""
    skeleton = sio.Skeleton(["c", "a", "b"], edges=[("a", "c")], symmetries=[("a", "b")])
    video, tracks = sio.Video("v.mp4", open_backend=False), [sio.Track("m"), sio.Track("f")]
    labelled = []
    for frame in frames:
        instances = [
            sio.PredictedInstance.from_numpy(
                POINTS + 500 * i + frame,
                skeleton,
                np.full(3, 0.5),
                track=track if tracked else None,
            )
            for i, track in enumerate(tracks)
        ]
        if frame in corrected:
            first = instances[0]
            instances.append(
                sio.Instance.from_numpy(
                    POINTS + 0.5, skeleton, track=first.track, from_predicted=first
                )
            )
        labelled.append(sio.LabeledFrame(video, frame, instances))
    return sio.Labels(labelled)


@pytest.mark.parametrize("tracked", [True, False])
def test_a_persons_label_replaces_the_prediction_under_it(tracked, tmp_path):
    project(range(5), tracked, corrected=[2]).save(path := str(tmp_path / "a.slp"))
    poses = read(path)
    assert poses.keypoints == ("c", "a", "b") and poses.edges.tolist() == [[1, 0]]
    xs = sorted(poses.positions[rows, 0, 0].tolist() for rows in poses.tracks())
    assert xs == [[1, 2, 1.5, 4, 5], [501, 502, 503, 504, 505]]
    assert np.isnan(poses.positions[:, 2]).all()


def test_a_projects_scattered_labels_are_stills(tmp_path):
    labels = project([3, 90, 400], tracked=False, corrected=[3, 90, 400])
    labels.remove_predictions()
    labels.save(path := str(tmp_path / "a.slp"))
    poses = read(path)
    assert poses.labelled and not poses.is_video and poses.frame.tolist() == [3, 90, 400]


def test_sleap_io_sees_only_the_edit(tmp_path):
    labels = project(range(3), corrected=[1])
    labels.provenance["by"] = "someone"
    labels.save(str(tmp_path / "a.slp"))
    poses = read(tmp_path / "a.slp")
    poses.positions[:, 2] = (7, 8)
    write(poses, tmp_path / "b.slp")
    back, expected = sio.load_slp(str(tmp_path / "b.slp")), labels.numpy()
    expected[:, :, 2] = (7, 8)
    assert_array_equal(back.numpy(), expected)
    assert back.provenance["by"] == "someone" and len(back[1].instances) == 3


@pytest.mark.parametrize("preset", ["matlab", "standard"])
def test_analysis_files_in_either_axis_order(preset, tmp_path):
    labels = project(range(4))
    sio.save_analysis_h5(labels, str(tmp_path / "a.h5"), preset=preset)
    poses = read(tmp_path / "a.h5")
    assert_array_equal(poses.positions.reshape(4, 2, 3, 2), labels.numpy())
    poses.positions[3, 0] = (7, 8)
    write(poses, tmp_path / "b.h5")
    back = sio.load_analysis_h5(str(tmp_path / "b.h5"))
    assert_array_equal(back.numpy(), poses.positions.reshape(4, 2, 3, 2))


@pytest.mark.parametrize("name", ["a.slp", "a.analysis.h5"])
def test_sleap_io_reads_a_new_file(name, random_poses, tmp_path):
    poses = random_poses(3)
    write(poses, tmp_path / name)
    labels = (sio.load_slp if name == "a.slp" else sio.load_analysis_h5)(str(tmp_path / name))
    assert tuple(labels.skeleton.node_names) == poses.keypoints
    assert labels.skeleton.edge_inds == [(0, 1)]
    assert [track.name for track in labels.tracks] == list(dict.fromkeys(poses.individual))
    assert_array_equal(labels.numpy().reshape(poses.positions.shape), poses.positions.astype("f4"))


@pytest.mark.parametrize("name", ["a.slp", "a.json"])
def test_sleap_io_reads_new_labels(name, random_poses, tmp_path):
    poses = random_poses(3, scored=False).replace(clip=None, labelled=True, image_size=(64, 48))
    write(poses, tmp_path / name)
    for frame in poses.frame:
        (tmp_path / f"img{frame:06d}.png").touch()
    path = str(tmp_path / name)
    labels = sio.load_slp(path, open_videos=False) if name == "a.slp" else sio.load_coco(path)
    found = [instance.numpy() for frame in labels for instance in frame.user_instances]
    np.testing.assert_allclose(found, poses.positions, rtol=1e-6)


def test_every_skeleton_of_a_project_is_read_and_edited(tmp_path):
    labels, prey = project(range(3)), sio.Skeleton(["tip", "a"], edges=[("tip", "a")], name="prey")
    labels.skeletons.append(prey)
    for frame in labels:
        frame.instances.append(sio.Instance.from_numpy(POINTS[:2] + 900, prey))
    labels.save(str(tmp_path / "a.slp"))
    poses = read(tmp_path / "a.slp")
    assert poses.keypoints == ("c", "a", "b", "tip") and poses.edges.tolist() == [[1, 0], [3, 1]]
    assert_array_equal(
        poses.positions[1:3, :, 0], [[501, 530, *[np.nan] * 2], [np.nan, 930, np.nan, 901]]
    )
    assert any("2 skeletons" in note for note in poses.notes)
    poses.positions[2, 2:] = (7, 8)
    write(poses, tmp_path / "b.slp")
    back = sio.load_slp(str(tmp_path / "b.slp"))
    assert back[0].instances[2].numpy().tolist() == [[7, 8], [930, 940]]
    assert_array_equal(back[0].instances[1].numpy(), POINTS + 500)
