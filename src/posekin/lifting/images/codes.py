"""The forms in which an `ImageLifter` learns a pose: codes (n, G, C), of near unit size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.body.skeleton import Skeleton


@dataclass(frozen=True)
class Positions:
    """Keypoints as they are, in 3D about the root or in 2D within the cut-out."""

    scale: float

    def encode(self, poses: np.ndarray) -> np.ndarray:
        """The codes of poses (n, K, C)."""
        return (poses / self.scale).astype(np.float32)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The poses (n, K, C)."""
        return codes * np.float32(self.scale)


@dataclass(frozen=True)
class JointAngles:
    """The body's orientation, then each bone's direction as seen from the bone before it.

    Angles are held as points on the unit sphere, so 179 and -179 degrees are neighbours, and
    their mean is 180. Decoded bones have the library's lengths.

    Attributes:
        axes: (2, 2) pairs of keypoints whose offsets orient the body.
        tree: (K - 1, 2) parent and child of each bone, from the root outward.
        lengths, rests: Each bone's usual length, and direction (K - 1, 3).
        root: (K,) weights of the body's position.
    """

    axes: np.ndarray
    tree: np.ndarray
    lengths: np.ndarray
    rests: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, poses: np.ndarray, bones: Skeleton) -> Self:
        """The code for a library's poses (n, K, 3)."""
        sample = poses[:: 1 + len(poses) // 2000].transpose(1, 2, 0).astype(float)
        offsets = sample[bones.tree[:, 1]] - sample[bones.tree[:, 0]]
        first = rot.unit(offsets[0])
        cosines = np.array([rot.dot(first, rot.unit(offset)) for offset in offsets])
        # The second axis is the bone that stays most nearly square to the first.
        axes = bones.tree[[0, int(np.argmin((cosines**4).mean(axis=1)))]]
        lengths = np.median(np.linalg.norm(offsets, axis=1), axis=1)
        self = cls(axes, bones.tree, lengths, np.zeros((len(offsets), 3)), bones.root)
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


Code = Positions | JointAngles
