"""The tuned numbers of adapting, chosen on real detections of five people with their truth."""

from dataclasses import dataclass

from posekin.storage.fields import Record


@dataclass(frozen=True)
class Settings(Record):
    """Lengths are in body sizes, and times in seconds."""

    # Laying a truth on its recording
    usual_miss: float = 0.04  # of a detection from the projected truth
    worst_miss: float = 0.15  # the median, beyond which a truth is of something else
    worst_unsteady: float = 1.2  # the same without steady offsets, over the detector's noise
    movement_miss: float = 0.15  # and this share of the body's movement is allowed as well
    most_movement: float = 0.2
    tolerance: float = 1.15  # the factor on the miss that a simpler camera may cost
    slack: float = 0.015  # and what it may add

    # The examples
    spacing: float = 0.1  # between them, at least
    fewest: int = 12
    most: int = 20_000  # of one call

    # What carries over to other movements and people
    ridge: float = 0.025  # squared
    depth_weight: float = 0.3  # errors in depth are mostly the base model's, and belong to one view
    personal: float = 0.03  # a keypoint's offset of this size is as likely one person's own
    usual_error: float = 0.05  # per axis; poses that err by more count less
    same_size: float = 0.016  # relative scatter among the recordings of one body

    # The experts
    reach: float = 1.4  # the distance at which they count half, over a held-out pose's usual one
    least_reach: float = 0.11  # and RMS over keypoints; other people's like poses lie about here
    sure_reach: float = 0.8  # the share of it within which their error bars hold
    knot_seconds: float = 0.09  # between the frames on which they are asked

    # Judging
    stretch_seconds: float = 10.0  # of a held-out stretch, at most
    guard_seconds: float = 0.5  # on either side of one, which are not learned from
    coverage: float = 0.92  # on them; a new recording has its own tilt and bones, and covers less
    least_gain: float = 0.03  # relative
