"""Whether the built-in human may judge some poses. Many animals have shoulders and hips too."""

import re

import numpy as np

from posekin.poses import names
from posekin.repair import limbs
from posekin.repair.prior import Critic

STRANGE = 1.9  # nats per coordinate above a usual human pose, in the best quarter of the frames
SHORT_LIMBS = 0.58  # of a person's, for the same trunk; a baby's are longer

_ANIMAL = re.compile(
    r"(^|_)(tail(?!_?bone)|snout|wing|whisker|antenna|withers|beak|muzzle|foreleg|hind)|paw|hoof"
)
_BONES = ("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")


def animal_keypoint(keypoints: list[str]) -> str | None:
    """A keypoint that no person has, if there is one."""
    named = zip(keypoints, names.canonical(keypoints), strict=True)
    return next((name for name, standard in named if _ANIMAL.search(standard)), None)


def has_human_shape(points: np.ndarray, keypoints: list[str], critic: Critic) -> bool:
    """Whether `points` (n, K, C), with standard names, could be of a person from some viewpoint."""
    ratios = limbs.reaches(points) / critic.reach.clip(min=1e-9)
    seen = np.isfinite(points[..., 0]).astype(float)
    together = seen.T @ seen > len(points) / 4

    def longest(*bones: tuple[str, str]) -> list[float]:
        ends = [
            [f"{side}_{joint}" for joint in bone] for bone in bones for side in ("left", "right")
        ]
        cells = [tuple(map(keypoints.index, pair)) for pair in ends if set(pair) <= set(keypoints)]
        return [ratios[cell] for cell in cells if together[cell]]

    # A camera shortens some limbs, but not all of them all the time.
    trunk, bones = longest(("shoulder", "hip")), longest(*_BONES)
    if trunk and len(bones) >= 4 and max(bones) < SHORT_LIMBS * min(trunk):
        return False
    return bool(np.quantile(critic.strangeness(points), 0.25) < STRANGE)
