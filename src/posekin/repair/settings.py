"""The repair's tuned numbers.

Lengths are in body sizes: the RMS distance of the keypoints from their centre. Times are in the
track's own time scale (`Motion.scale`, 0.2 s for a lively person), so that no decision rests on a
frame rate. Costs are in nats.
"""

from dataclasses import dataclass

from posekin.storage.fields import Tuned

RIGHT = 0.2  # a confidence is the probability of being within this distance
FAR = 0.5  # a suspicion is the probability of having been beyond this one


@dataclass(frozen=True)
class Settings(Tuned):
    """Saved with a `Repairer`."""

    # Chosen by scripts/choose_repair_settings.py, on simulated faults and five real sources.
    wander: float = 1.0  # of its usual speed: how a point strays while it is not seen
    swap_ends: float = 7.2  # against a swap of the whole body reaching both ends of its track
    swap_stride: float = 0.4  # time scales that a gradual swap may take
    onset: float = 0.01  # the probability per frame that a run begins, before the track is seen
    true_leap: float = 0.00098  # the same, that a sound point leaps
    still_share: float = 0.0032  # the probability that a point of a still is wrong
    slide: float = 0.16  # the share of the runs' ends that show no jump
    homing: float = 0.44  # the link to where a point went wrong, under which it cannot slide back
    erratic: float = 0.14  # the probability per frame that a wrong point leaps again
    run_cost: float = 1.7  # for each time scale that a point is wrong
    shape_weight: float = 1.0  # frames of independent evidence from shape in one time scale
    shape_most: float = 1.7  # the most that one of those counts within a run
    confidence_weight: float = 4.6  # as `shape_weight`, for the detector's confidence
    sure_most: float = 1.7  # the most that a high confidence counts in one time scale
    most_odds: float = 10.0  # the most that shape and confidence count at a run's start
    prior_points: float = 320.0  # sightings that typical errors are worth, against the track's own
    twin_odds: float = 7.2  # towards wrong, for a point on its twin
    centre_step: float = 0.046  # the least noise in a step of the body's centre
    unison: float = 10.0  # a jolt's square, over that of the points' disagreement about it
    body_odds: float = 0.26  # against a body being lost
    absence_odds: float = 17.0  # for it, next to an absence, if confidence plainly fades there
    point_move: float = 3.2  # predicted standard deviations that a point must be off, to be moved
    gradual_move: float = 0.32  # and how much further, in a run that begins or ends gradually
    abrupt: float = 0.56  # of a run's greatest error: the least step at an end that is not gradual
    variance_factor: float = 4.6  # an estimate's actual squared error, over its predicted one
    load_noise: float = 0.22  # on a sound point, where all the others are wrong or missing

    # From simulation alone.
    scale_distance: float = 0.25  # twice what the livelier points of CMU clips move in 0.2 s
    least_step: float = 0.015  # the least noise in a step, however clean the track
    speed_error: float = 0.4  # of a velocity, and of its change: the error in extrapolating it
    memory: float = 1.5  # time scales for which a velocity says anything
    anywhere: float = 0.8  # the spread of a point about which nothing is known
    least_leap: float = 0.3  # a longer step may be a cut, or a leap to another individual
    jolt: float = 0.8  # more than a camera is jolted in one frame
    swap_event: float = 7.0  # for a swap to begin or to end
    swap_edge: float = 6.0  # for it to be under way when the track does
    swap_doubt: float = 1.8  # for each time scale that it lasts
    identity_doubt: float = 0.3  # the same for two individuals, who may stay swapped for good
    swap_trust: float = 0.7  # the share of the shape prior's log odds that counts
    swap_most: float = 6.0  # the most that those count in one time scale
    swap_jump: float = 4.0  # of continuity, to show that a swap happened
    swap_plain: float = 9.0  # of shape in each time scale, to show it without a jump
    order_weight: float = 2.0  # for a pose at the order constraints' threshold
    guess_noise: float = 0.12  # on a point under the confidence cut-off, if it is sound

    # What is bridged. No benchmark tells 1 s from 2, or a margin of 0.1 from 0.6.
    longest_absence: float = 1.4  # seconds for which a whole body is bridged
    edge_margin: float = 0.3  # a body last seen this near the picture's edge has left
