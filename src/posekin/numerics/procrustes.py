"""Move, turn and scale shapes onto each other. None of these changes a determinant's sign."""

import numpy as np

_SHAPES_AT_ONCE = 1024


def standardise(shapes: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Shapes whose visible points have mean 0 and RMS radius 1, with their centres and sizes."""
    if weights is None:
        weights = 1.0 - np.isnan(shapes[..., 0])
    shares = (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300))[..., None, :]
    centres = shares @ without_gaps(shapes)
    centred = shapes - centres
    sizes = np.sqrt((shares @ without_gaps(centred) ** 2).sum(-1, keepdims=True))
    sizes[sizes <= 1e-14 * np.abs(centres).sum(-1, keepdims=True)] = 1  # all in one place
    return centred / sizes, centres, sizes


def without_gaps(shapes: np.ndarray) -> np.ndarray:
    """Zero in place of NaN. Complete shapes are not copied."""
    missing = np.isnan(shapes)
    return np.where(missing, 0, shapes) if missing.any() else shapes


def turn(shapes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Centred `shapes`, rotated to lie closest to `targets`. They are never mirrored."""
    return shapes @ best_rotation(without_gaps(shapes).swapaxes(-1, -2) @ targets)


def best_rotation(cross: np.ndarray) -> np.ndarray:
    """The rotations R (..., d, d) that bring `shapes @ R` nearest to `targets`; the least, if tied.

    `cross` is `shapes.T @ targets`, in 2D or 3D. For column vectors, transpose the result.
    """
    if cross.shape[-1] == 3:
        return _rotations_3d(cross)
    angle = np.arctan2(cross[..., 0, 1] - cross[..., 1, 0], cross[..., 0, 0] + cross[..., 1, 1])
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, sin, -sin, cos], -1).reshape(cross.shape)


def place(templates: np.ndarray, shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Complete `templates` with the position, size and heading of `shapes`, which broadcast.

    `weights` (..., points) must be 0 where a point is missing.
    """
    targets, centres, sizes = standardise(shapes, weights)
    standard = standardise(templates, weights)[0]
    return turn(standard, without_gaps(targets) * weights[..., None]) * sizes + centres


def complete(shapes: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """`shapes`, with their missing points taken from `templates` placed on the visible ones."""
    missing = np.isnan(shapes)
    return np.where(missing, place(templates, shapes, 1.0 - missing[..., 0]), shapes)


def superimpose(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Procrustes mean, and the shapes completed from it, standardised and turned like it."""

    def onto(mean: np.ndarray, some: np.ndarray) -> np.ndarray:
        whole = complete(some, mean) if np.isnan(some).any() else some
        return turn(standardise(whole)[0], mean)

    sample = shapes[:: len(shapes) // 1000 + 1]
    mean = without_gaps(standardise(shapes[np.isnan(shapes).sum((1, 2)).argmin()])[0])
    for _ in range(5):
        mean = standardise(onto(mean, sample).mean(0))[0]
    parts = np.array_split(shapes, len(shapes) // _SHAPES_AT_ONCE + 1)
    return mean, np.concatenate([onto(mean, part) for part in parts])


def _quaternion_forms() -> np.ndarray:
    """(9, 16): each entry of a rotation of row vectors, as a quadratic form of its quaternion."""
    forms = np.zeros((3, 3, 4, 4))
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        forms[i, i] = np.diag([1, *np.where(np.arange(3) == i, 1, -1)])
        forms[[i, j], [j, i], i + 1, j + 1] = forms[[i, j], [j, i], j + 1, i + 1] = 1
        forms[[i, j], [j, i], 0, k + 1] = forms[[i, j], [j, i], k + 1, 0] = 1, -1
    return forms.reshape(9, 16)


_FORMS = _quaternion_forms()


def _rotations_3d(cross: np.ndarray) -> np.ndarray:
    """Horn's method. Squaring finds the leading eigenvector several times faster than LAPACK."""
    flat = cross.reshape(-1, 9).astype(float)
    norms = np.linalg.norm(flat, axis=1, keepdims=True) + 1e-300
    power = (flat / norms @ _FORMS).reshape(-1, 4, 4) + 2 * np.eye(4)  # eigenvalues in (0, 4)
    power = _squared(power, 2)
    close = np.einsum("nij,nij->n", power, power) < 1 - 1e-9  # nearly collinear shapes
    if close.any():
        power[close] = _squared(power[close], 3)
    # The first column is the identity's projection onto the best rotations, and so the least.
    diagonal = np.einsum("nii->ni", power)
    q = power[np.arange(len(power)), np.where(diagonal[:, 0] > 1e-4, 0, diagonal.argmax(1))]
    q /= np.linalg.norm(q, axis=1, keepdims=True)
    return ((q[:, :, None] * q[:, None]).reshape(-1, 16) @ _FORMS.T).reshape(cross.shape)


def _squared(power: np.ndarray, rounds: int) -> np.ndarray:
    """Symmetric matrices to the power of 128 ** `rounds`, scaled to a trace of 1."""
    for _ in range(rounds):
        for _ in range(7):
            power = power @ power
        power /= np.einsum("nii->n", power)[:, None, None]
    return power
