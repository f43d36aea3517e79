import numpy as np
import pytest

from posekin import InputError, Poses, read
from posekin.repair.fragments import join_tracks


def in_pieces(animals, hidden=slice(0, 0)):
    """A new track every 40 frames, after a gap of 3. Also each row's true animal."""
    n = len(animals[0])
    who, frame = np.divmod(np.arange(len(animals) * n), n)
    track = (frame + 13 * who) // 40 * len(animals) + who
    kept = (frame + 13 * who) % 40 > 2
    kept &= ~np.isin(frame, np.arange(n)[hidden])
    track += 1000 * (frame >= hidden.stop)
    positions = np.concatenate([animal.positions for animal in animals])
    poses = Poses(
        positions,
        animals[0].keypoints,
        fps=30,
        frame=frame,
        clip=track,
        individual=track.astype(str),
    )
    return poses[kept], who[kept]


def agree(names, who):
    return len(set(zip(names, who, strict=True))) == len(set(who)) == len(set(names))


def test_fragments_of_three_animals_are_joined_by_their_motion(critter):
    poses, who = in_pieces([critter(seed=i, start=(300 + 80 * i, 300)) for i in range(3)])
    joined = join_tracks(poses, 3)
    assert agree(joined.individual, who)
    assert np.array_equal(joined.positions, poses.positions)
    assert not any("Unsure" in note for note in joined.notes)


def test_after_a_long_absence_size_tells_and_twins_are_unsure(critter):
    one, other = critter(seed=0), critter(seed=1)
    centre = other.positions.mean(axis=1, keepdims=True)
    large = other.replace(positions=centre + 1.4 * (other.positions - centre))
    poses, who = in_pieces([one, large], slice(50, 250))
    assert agree(join_tracks(poses, 2).individual, who)
    notes = join_tracks(in_pieces([one, other], slice(50, 250))[0], 2).notes
    assert any("Unsure" in note and "250" in note for note in notes)


def test_stills_cannot_be_joined(labels):
    with pytest.raises(InputError, match="name their tracks"):
        join_tracks(labels, 2)


def test_two_flies_in_27_tracks(cli, shared, tmp_path):
    source = shared / "samples/sleap/centered_pair_standard.analysis.h5"
    outcome = cli("repair", source, "--from-track", "--individuals", 2, "-o", tmp_path / "two.h5")
    assert "Joined 27 tracks into 2" in outcome.out
    assert (
        np.unique(read(tmp_path / "two.h5").individual, return_counts=True)[1].tolist()
        == [1100] * 2
    )
