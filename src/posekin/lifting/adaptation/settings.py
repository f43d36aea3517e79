"""The tuned numbers of adapting. `scripts/choose_adaptation_settings.py` chooses them."""

from dataclasses import dataclass
from typing import Self

from posekin.storage.fields import State, Tuned


@dataclass(frozen=True)
class Settings(Tuned):
    """Lengths are in body sizes, and times in seconds. All but four come from simulated labs."""

    # Laying a truth on its recording
    usual_miss: float = 0.1  # of a detection from the projected truth
    focal_weight: float = 30.0  # such misses that an e-fold change of the focal length costs
    # The script gives 0.2, which turns some truths that are in the camera's frame already.
    tolerance: float = 0.5  # the share by which the miss may grow with a simpler explanation
    worst_miss: float = 0.1  # the median, beyond which a truth is of something else
    worst_unsteady: float = 0.5  # the same without steady offsets, over the detector's noise
    movement_miss: float = 0.5  # and this share of the body's movement is allowed as well

    # What carries over to other movements and people
    ridge: float = 2.0  # on a keypoint's share in a blend, times its distance to the fourth power
    depth_weight: float = 0.5  # errors in depth are mostly the base model's, and belong to one view
    same_size: float = 0.001  # relative scatter among the recordings of one body

    # The experts
    spacing: float = 0.05  # between examples, at least
    expert_size: int = 10  # examples
    reach: float = 1.0  # the distance at which they count half, over a held-out pose's usual one
    # RMS over keypoints. Simulation chooses 0.2, at which one real person's rises from a chair
    # spoke for another's squats, and made them 18 % worse.
    least_reach: float = 0.1
    steepness: float = 4.0  # the power of the distance by which they fade
    sure_reach: float = 0.7  # the share of the reach within which their error bars hold
    # The script gives 0.91 and 0.2, which cover only 82 % of the tests' brisk routine.
    coverage: float = 0.92  # of those on held-out stretches, that gives 90 % on a later trial
    knot_seconds: float = 0.1  # between the frames on which they are asked

    @classmethod
    def from_state(cls, state: State) -> Self:
        """A file that states no `steepness` was made with 6."""
        return super().from_state({"steepness": 6.0} | state)
