"""Joint angles, as a code in which an `ImageLifter` can learn a pose."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.body.skeleton import Skeleton
from posekin.storage.fields import Record, Shape


@dataclass(frozen=True)
class JointAngles(Record):
    """The body's orientation, then each bone's direction as seen from the bone before it.

    Angles are held as points on the unit sphere, so 179 and -179 degrees are neighbours, and
    their mean is 180. Decoded bones have the library's lengths.

    Attributes:
        axes: Pairs of keypoints whose offsets orient the body.
        tree, root: As in `Skeleton`.
        lengths, rests: Each bone's usual length and direction.
    """

    axes: Annotated[np.ndarray, Shape(2, 2, below="K")]
    tree: Annotated[np.ndarray, Shape("B", 2, below="K")]
    lengths: Annotated[np.ndarray, Shape("B")]
    rests: Annotated[np.ndarray, Shape("B", 3)]
    root: Annotated[np.ndarray, Shape("K")]

    @classmethod
    def of(cls, poses: np.ndarray, skeleton: Skeleton) -> Self:
        """The code for a library's poses (n, K, 3)."""
        sample = poses[:: 1 + len(poses) // 2000].transpose(1, 2, 0).astype(float)
        offsets = sample[skeleton.tree[:, 1]] - sample[skeleton.tree[:, 0]]
        first = rot.unit(offsets[0])
        cosines = np.array([rot.dot(first, rot.unit(offset)) for offset in offsets])
        # The second axis is the bone that stays most nearly square to the first.
        axes = skeleton.tree[[0, int(np.argmin((cosines**4).mean(axis=1)))]]
        lengths = np.median(np.linalg.norm(offsets, axis=1), axis=1)
        self = cls(axes, skeleton.tree, lengths, np.zeros((len(offsets), 3)), skeleton.root)
        self._angles(sample, set_rests=True)
        return self

    def encode(self, poses: np.ndarray) -> np.ndarray:
        """The codes (n, K + 1, 3) of poses (n, K, 3)."""
        return self._angles(poses.transpose(1, 2, 0)).transpose(2, 0, 1).astype(np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The poses (n, K, 3), about their root."""
        x, y, *directions = codes.transpose(1, 2, 0)
        places = np.zeros((len(self.root), *x.shape))
        frames = {self.tree[0, 0]: rot.frame_of(x, y)}
        for bone, (parent, child) in enumerate(self.tree):
            direction = rot.unit(directions[bone])
            offset = self.lengths[bone] * rot.rotate(frames[parent], direction)
            places[child] = places[parent] + offset
            frames[child] = self._onward(frames[parent], bone, direction)
        places -= np.tensordot(self.root, places, 1)
        return places.transpose(2, 0, 1).astype(np.float32)

    def _angles(self, places: np.ndarray, set_rests: bool = False) -> np.ndarray:
        body = rot.frame_of(*(places[self.axes[:, 1]] - places[self.axes[:, 0]]).astype(float))
        frames, found = {self.tree[0, 0]: body}, [body[:, 0], body[:, 1]]
        for bone, (parent, child) in enumerate(self.tree):
            offset = (places[child] - places[parent]).astype(float)
            found.append(rot.unit(rot.rotate(rot.inverse(frames[parent]), offset)))
            if set_rests:
                self.rests[bone] = rot.unit(found[-1].mean(axis=1) + 1e-9)
            frames[child] = self._onward(frames[parent], bone, found[-1])
        return np.array(found)

    def _onward(self, frame: np.ndarray, bone: int, direction: np.ndarray) -> np.ndarray:
        return rot.compose(frame, rot.swing(self.rests[bone, :, None], direction))
