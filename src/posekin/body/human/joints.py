"""The built-in human, posed by joint angles."""

import numpy as np

from posekin.body.camera import turn
from posekin.body.human import anatomy

# Degrees, except `flat`. At zero the body stands straight, facing +z.
ANGLES = (
    *("heading", "pitch", "spin"),  # all of it: to its left, forward, and about its own length
    *("swivel", "lean"),  # the pelvis and all above it: to the left, and forward
    *("curl", "sway", "twist", "nod", "look"),  # spine: forward, right, left; head: down, left
    *("sweep", "shoulder", "raise", "roll", "elbow"),  # arm: inward, forward, out, outward
    *("turnout", "spread", "hip", "knee", "ankle"),  # leg: outward, out, forward, bent, toes up
    "flat",  # at 1, `ankle` is measured from the floor, and at 0 from the shin
)
Angles = dict[str, np.ndarray | float]  # each broadcasts to (frames, left and right)


def articulate(angles: Angles, build: np.ndarray) -> np.ndarray:
    """Points (frames, 29, 3) about the hips. Angles that are not given are zero."""
    given = np.broadcast_arrays(np.zeros((1, 2)), *(angles.get(name, 0) for name in ANGLES))[1:]
    a = dict(zip(ANGLES, np.radians(given).transpose(0, 2, 1), strict=True))
    flat = np.degrees(a["flat"])
    x, y, z = (lambda angle, axis=axis: turn(axis, angle) for axis in range(3))
    heading, pitch, spin, swivel, lean, curl, sway, twist, nod, look = (
        a[name][0] for name in ANGLES[:10]
    )
    body = y(heading) @ x(pitch) @ y(spin)
    trunk = body @ y(swivel) @ x(lean)
    chest = trunk @ x(curl) @ z(sway) @ y(twist)
    parts = {
        "pelvis": trunk @ x(-0.2 * curl),
        "lower_back": trunk @ x(0.25 * curl) @ z(0.4 * sway),
        "upper_back": chest,
        "chest": chest,
        "neck": chest @ x(nod / 2),
        "head": chest @ y(look) @ x(nod),
    }
    for i, (side, out) in enumerate((("left", 1), ("right", -1))):
        sweep, shoulder, lift, roll, elbow, turnout, spread, hip, knee, ankle = (
            a[name][i] for name in ANGLES[10:-1]
        )
        arm = chest @ y(-out * sweep) @ x(-shoulder) @ z(out * lift) @ y(out * roll)
        leg, loose = body @ y(out * turnout), 1 - flat[i]
        toes_down = loose * (knee - hip) - flat[i] * pitch - ankle
        parts |= {
            f"{side}_upper_arm": arm,
            f"{side}_forearm": arm @ x(-elbow),
            f"{side}_thigh": leg @ z(out * spread) @ x(-hip),
            f"{side}_shin": leg @ z(out * spread) @ x(knee - hip),
            f"{side}_foot": leg @ z(loose * out * spread) @ x(toes_down),
        }
    return anatomy.assemble(np.stack([parts[name] for name in anatomy.SEGMENTS], axis=1), build)
