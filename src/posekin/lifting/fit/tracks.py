"""The fit of whole tracks: from rays and a scene to a moving body, in body sizes."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from posekin.lifting.answer import Lifted, deviations
from posekin.lifting.fit.footing import Footing
from posekin.lifting.fit.scene import Scene, chunk
from posekin.lifting.input.lens import Camera
from posekin.lifting.input.observations import Rays, interpolated
from posekin.lifting.model import Model, joined, taken
from posekin.numerics.sequences import smooth
from posekin.progress import tracked
from posekin.threads import workers

SECTION_POINTS = 30_000  # keypoints that a thread lifts at once
MARGIN = 5.0  # seconds by which the sections of a long track overlap


def lift_tracks(
    model: Model,
    seen: Rays,
    scene: Scene,
    camera: Camera,
    g: float,
    keep: Callable[[np.ndarray, Lifted], None],
) -> None:
    """Lift `seen` in sections of bounded memory, and `keep` each with its rows of the input."""
    clock, bounds = seen.clock, seen.runs.bounds
    least = min(int(20 * MARGIN / seen.runs.period), 10**4)  # so that the margins cost little
    size = max(SECTION_POINTS // len(model.skeleton), least)
    count = 1 if len(seen) <= size // 2 else 2 * -(-len(seen) // (2 * size))  # even, for two cores
    size = -(-len(seen) // count)
    marks = np.arange(size, len(seen), size)
    starts = bounds[seen.runs.track[marks]]
    cuts = [0, *np.where(marks - starts < size // 4, starts, marks), len(seen)]

    def section(start: int, stop: int) -> None:
        first, last = np.searchsorted(clock, clock[[start, stop - 1]] + [-MARGIN, MARGIN])
        lifted = _fit_section(model, seen, np.arange(first, last), scene, camera, g)
        keep(seen.tracks.order[start:stop], taken(lifted, slice(start - first, stop - first)))

    if len(cuts) == 2:
        return section(*cuts)
    with workers() as pool:
        for _ in tracked(pool.map(lambda a: section(*a), pairwise(cuts)), "Lifting", len(cuts) - 1):
            pass


def _fit_section(
    model: Model, seen: Rays, rows: np.ndarray, scene: Scene, camera: Camera, g: float
) -> Lifted:
    proposer, skeleton, settings = model.proposer, model.skeleton, model.settings
    scene, level, clock = taken(scene, seen.tracks.track[rows]), seen.level[rows], seen.clock[rows]
    step, seconds = np.r_[np.inf, seen.runs.step[rows[1:]]], seen.runs.seconds[rows]
    pieces = [slice(a, a + chunk(model)) for a in range(0, len(rows), chunk(model))]

    # The trend guesses each pose, knowing the scene.
    hint = scene.hint
    windows = (seen.windows(rows[p], model.offsets, camera, hint[p]) for p in pieces)
    is_quick = np.median(step) < settings.quick_step
    sides = (rows[p] % 2 == 1 if is_quick else None for p in pieces)
    guess = joined([*map(model.guess, windows, sides)])

    # Each guess meets the rays and this body's lengths.
    fitted = model.fit(guess, scene.lengths)
    variances, misfits = model.doubts(fitted, level, seen.offset)
    variances += (seen.bridged[rows] ** 2).astype(np.float32)[:, None, None]
    roots = skeleton.root @ fitted.points
    smoothing = settings.smoothing + settings.smoothing_per_noise * level
    best = smooth(fitted.points - roots[:, :, None], step, smoothing)

    # The experts say how it may be wrong, a few times a second, as such errors change slowly.
    ends = np.isinf(step) | np.roll(np.isinf(step), -1)
    knots = np.flatnonzero(ends | (np.diff(seconds // settings.knot_seconds, prepend=0) != 0))
    mixture = proposer.propose(guess.hidden[knots])
    errors = proposer.errors(mixture, np.abs(seconds[knots]), settings)
    others = model.fit(taken(guess, knots), scene.lengths[knots], errors)
    poses = interpolated(deviations(others, variances[knots], skeleton), clock[knots], clock)
    poses *= np.sqrt(variances)[:, None]
    poses += best
    trust = interpolated(proposer.engine.trust(mixture), clock[knots], clock)
    unfamiliar = misfits | (trust < settings.least_trust)

    # The body moves through the room, and is made a real one.
    contact = guess.contact * (not camera.moving)
    floor = np.column_stack([scene.up, scene.height])
    footing = Footing.of(best[:, 0] + roots, contact, model.clearance, floor, step, settings)
    focal_error = settings.depth_error if camera.focal else settings.focal_error
    doubt, gravity = variances[..., 2], g / scene.size
    path = footing.path(roots[:, 0], poses, smoothing, doubt, gravity, focal_error, settings)
    points, flat = poses, poses.reshape(-1, poses[0, 0].size)
    flat += path.reshape(-1, 3) @ np.tile(np.eye(3, dtype=np.float32), len(skeleton))
    footing.plant(points, settings)
    give = variances.copy()
    give[:, footing.feet] *= 1 - np.float32(0.99) * footing.still[..., None]
    model.make_real(points, give, scene.lengths, footing.floor, 4 if is_quick else 1)

    own = camera.vertical(smooth(guess.up, step, 1.0), guess.up_error)[0]
    up = np.where(np.isinf(scene.up_error)[:, None], own, scene.up)
    sizes = scene.size, scene.size_error
    return Lifted(points, variances, up, guess.contact, fitted.misfit, unfamiliar, *sizes)
