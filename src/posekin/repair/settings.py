"""The repair's tuned numbers.

Lengths are in body sizes: the RMS distance of the keypoints from their centre. Times are in the
track's own time scale (`Motion.scale`, about 0.4 s for a person), so that no decision rests on a
frame rate. Costs are in nats. "Simulated" numbers were chosen on simulated faults in CMU clips and
a mouse recording, and "real" ones on the real detections that docs/figures.md lists.
"""

from dataclasses import dataclass

from posekin.storage.fields import Record


@dataclass(frozen=True)
class Settings(Record):
    """Saved with a `Repairer`."""

    # Motion. Simulated.
    scale_distance: float = 0.38  # twice what the livelier points move in one time scale
    least_step: float = 0.015  # the least noise in a step, however clean the track
    speed_error: float = 0.4  # of a velocity, and of its change: the error in extrapolating it
    wander: float = 0.95  # of its usual speed: how a point strays while it is not seen
    memory: float = 1.5  # time scales for which a velocity says anything
    anywhere: float = 0.8  # the spread of a point about which nothing is known
    leap: float = 0.6  # a whole body that moves further in one frame was lost, or cut to

    # Swaps. Simulated.
    swap_event: float = 7.0  # for a swap to begin or to end
    swap_edge: float = 6.0  # for it to be under way when the track does
    swap_doubt: float = 1.8  # for each time scale that one pair is swapped
    identity_doubt: float = 0.3  # the same for two individuals, who may stay swapped for good
    swap_trust: float = 0.7  # the share of the shape prior's log odds that counts
    swap_most: float = 6.0  # the most that those count in one time scale
    swap_ends: float = 2.0  # further votes on a track's sides for the rows at its ends
    swap_jump: float = 4.0  # of continuity, to show that a swap happened
    swap_plain: float = 9.0  # of shape in each time scale, to show it without a jump
    order_weight: float = 2.0  # for a pose at the order constraints' threshold

    # Wrong points. Real and simulated.
    onset: float = 0.008  # the probability per frame that a run begins, before the track is seen
    true_leap: float = 0.001  # the same, that a sound point leaps
    slide: float = 0.2  # the share of the runs' ends that show no jump
    homing: float = 0.4  # the link to where a point went wrong, under which it cannot slide back
    erratic: float = 0.1  # the probability per frame that a wrong point leaps again
    run_cost: float = 0.7  # for each time scale that a point is wrong
    shape_weight: float = 1.5  # frames of independent evidence from shape in one time scale
    shape_most: float = 1.2  # the most that one of those counts within a run
    confidence_weight: float = 2.5  # the same, from the detector's confidence
    twin_odds: float = 3.0  # towards wrong, for a point on its twin
    contagion: float = 3.0  # towards wrong, for a point whose neighbours all are

    # Lost bodies. Real.
    centre_step: float = 0.04  # the least noise in a step of the body's centre
    body_odds: float = 0.5  # against a body being lost
    absence_odds: float = 6.6  # for it, next to a frame that lacks the body
    fading: float = 0.07  # the rise in such frames' evidence from confidence, for that to count
    absence_reach: float = 1.0  # time scales in which that fades to 1/e
    longest_absence: float = 1.4  # seconds for which a whole body is bridged
    edge_margin: float = 0.3  # a body last seen this near the picture's edge has left

    # Moving a point. Real and simulated.
    least_move: float = 0.2  # a point this near its estimate stays
    point_move: float = 1.7  # standard deviations of the estimate, added to that in quadrature
    noise_move: float = 4.6  # standard deviations of the sound points' noise that it must be off
    clear_move: float = 3.0  # standard deviations that some point of a run must be off
    clear_twin: float = 1.4  # the same, for a run on its twin
    abrupt: float = 0.6  # of its greatest error: the step with which an abrupt run begins and ends
    alone_move: float = 0.4  # further, for a gradual run that only the examples speak against
    alone_power: float = 0.3  # of the probability that motion and confidence take it for sound

    # Errors that remain. Real.
    variance_factor: float = 2.0  # an estimate's actual squared error, over its predicted one
    carried_error: float = 0.15  # of a fault: what its estimate keeps
    load_noise: float = 0.3  # on a sound point, where all the others are wrong or missing
    guess_noise: float = 0.12  # on a point under the confidence cut-off, if it is sound

    # Definitions.
    right: float = 0.2  # a confidence is the probability of being within this distance
    far: float = 0.5  # a suspicion is the probability of having been beyond this one
