"""The tuned numbers of lifting, which are saved with a model."""

from dataclasses import dataclass

from posekin.storage.fields import Tuned


@dataclass(frozen=True)
class Settings(Tuned):
    """Lengths are in body sizes, times in seconds and angles in degrees.

    Those marked "real" come from real detections with their truth. The others were chosen on
    filmed motion capture that the model had not seen.
    """

    # Observations
    unknown_noise: float = 0.036  # per axis, where there is no track to measure it on
    detector_noise: float = 0.022  # real: the least by which a detector's points wander
    detector_offset: float = 0.035  # real: by which they are steadily off
    withheld: tuple[str, ...] = ()  # real: detected keypoints that only the skeleton fit uses
    most_noise: float = 0.4
    longest_fill: float = 0.2  # in a longer gap the trend infers a point better than a repair
    longest_gap: float = 0.5  # without a pose, that is lifted all the same
    gap_acceleration: float = 5.0  # sizes/s²: how far a body strays from a straight line in a gap

    # Reading. Gains are in the log of the trend's expected error. Real, and on held-out takes.
    side_gain: float = 0.07  # from which left and right are exchanged
    turn_gain: float = 0.17  # from which the picture may be turned
    gain_scatter: float = 0.15  # of one frame's
    known_error: float = 0.1  # expected of a reading, above which the trend is no judge of it
    stepping: float = 0.3  # by which a foot moves in 0.4 s in a walk, at the least
    slowest_pace: float = 0.35  # below this, or above its inverse, a recording is mistimed
    fastest_pace: float = 4.5  # likewise for a stated rate, as a detector's faults look like haste

    # The skeleton fit
    slack: float = 0.007  # by which even a bone may give, as its length is only an estimate
    slack_per_noise: float = 0.5
    least_noise: float = 0.002
    coupling: float = 2.2  # links share their joints, so together they are this much stiffer

    # The scene
    sample_seconds: float = 0.3  # between the frames that it is measured on
    sample_weight: float = 0.25  # of one such frame, as its neighbours repeat its mistakes
    build_spread: float = 0.05  # relative, of a link's length among bodies of one size
    size_spread: float = 0.2  # relative, among the people in one picture
    tilt_error: float = 0.9  # of the vertical averaged over a track, over that of one frame
    looks: float = 8.0  # independent looks at the vertical that a long track gives
    focal_error: float = 0.2  # relative, of an assumed focal length
    depth_error: float = 0.03  # relative, of one frame's distance from the camera
    floor_error: float = 0.03  # of a resting point's height

    # Time
    smoothing: float = 0.022  # of a pose
    quick_step: float = 0.044  # rows nearer than this are smoothed together, and share some work
    smoothing_per_noise: float = 0.6
    depth_smoothing: float = 6.0  # times as much for the distance from the camera
    footing: float = 2.5  # for which planted feet place the body better than its apparent size
    sure_foot: float = 0.05  # real: the error in a foot's depth at which that weight is halved
    sliding: float = 0.35  # sizes/s of steady travel, beyond which feet are not planted
    leaving: float = 0.8  # sizes/s up or down, beyond which a point is not resting
    stride_error: float = 0.15  # seconds a size; a stride's relative error grows with its speed
    planting: float = 1.5  # over which a planted point is held still
    pooling: float = 0.7  # over which the evidence for a floor and for planted feet is pooled
    flights: tuple[float, ...] = (0.1, 1.5)  # the shortest and the longest

    # Hypotheses and error bars
    knot_seconds: float = 0.35  # between the frames on which the experts are asked
    error_seconds: float = 0.6  # for which a passing error lasts
    lasting_error: float = 0.7  # real: the share of the variance that a whole track has in common
    build_error: float = 0.025  # relative, of an estimated length
    height_error: float = 0.015  # relative, of the size of a body whose height is stated
    offset_share: float = 0.66  # real: of a detector's steady offsets, that stays in the answer
    least_trust: float = 0.004  # the share of the library's frames that look less familiar
