"""The tuned numbers of lifting pictures, which are saved with a model."""

from dataclasses import dataclass

from posekin.storage.fields import Record


@dataclass(frozen=True)
class Settings(Record):
    """Lengths are in body sizes and times in seconds. Chosen on renderings of motion capture."""

    # Learning
    far_share: float = 0.06  # of the rows, held out as whole movements
    near_share: float = 0.03  # and as single frames, between those that are learned
    most_kept: int = 100_000  # rendered examples, by the experts
    copies: int = 50  # jittered, of each of a user's pictures
    fewest_copies: int = 30_000  # of all of them together
    copy_noise: float = 0.5  # on their appearances, or the network would learn them by heart
    freedom: float = 5.0  # independent errors that a pose's error counts as; joints err together
    close: float = 0.25  # within which keypoints share one keypoint's weight in the loss
    code_unit: float = 0.45  # the length that the network and the experts see as 1

    # Lifting
    agreement: float = 0.3  # within which hypotheses are averaged
    reach: float = 0.025  # by which a keypoint usually moves in a frame at 30 Hz
    haste: float = 0.7  # of a frame's own movement, if more; else a path clings to what is still
    evidence: float = 3.0  # independent looks per second, as frames repeat each other's mistakes
    doubt: float = 0.1  # the chance that time chooses no better than a frame does alone
    smoothing: float = 0.18  # of a pose, for an expected error of one body size
    depth_smoothing: float = 0.2  # of the distance from the camera
    build_spread: float = 0.05  # relative, of a bone's length among bodies
    length_error: float = 0.3  # of a bone as seen, over the error of its ends, which err together
    least_trust: float = 0.01  # the share of held-out pictures that look less familiar
    video_change: float = 0.7  # from one picture to the next, over that in ten; more is no video
