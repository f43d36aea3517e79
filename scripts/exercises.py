"""Made-up movement of the kinds that motion capture libraries lack.

Each function takes a build and a generator, and gives one clip (n, 29, 3) at `RATE`, facing +z on
a floor at y = 0. A pose is a dict of `joints.ANGLES` and `planted`; a pair is left and right.
"""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.ndimage import gaussian_filter1d, label

from posekin.body.human import anatomy, footing
from posekin.body.human.anatomy import index
from posekin.body.human.joints import ANGLES, articulate

RATE, G = 90, 9.81
NAMES = (*ANGLES, "planted")


def per_keypoint(**values):
    table = np.zeros(len(anatomy.KEYPOINTS))
    for name, value in values.items():
        table[index(name)] = value
    return table


# Dempster's segment masses, shared between each segment's ends.
MASS = per_keypoint(head=0.081, shoulder=0.07, spine=0.245, elbow=0.02, wrist=0.014, hip=0.129,
                    knee=0.07, ankle=0.027, toe=0.007)  # fmt: skip
# Metres from a point to the skin that a lying adult rests on.
FLESH = per_keypoint(head=0.085, ear=0.02, head_top=0.05, neck=0.07, spine=0.09, shoulder=0.06,
                     elbow=0.04, wrist=0.03, hip=0.085, knee=0.055, ankle=0.035)  # fmt: skip
ARM = ("sweep", "shoulder", "raise", "roll", "elbow")
ARMS = {
    "hanging": (0, -2, 9, -15, 14), "straight": (0, 0, 6, 0, 4), "apart": (0, 0, 35, 30, 8),
    "on_hip": (0, -25, 38, -68, 95), "crossed": (0, 28, 8, -72, 112),
    "behind": (0, -28, 12, -85, 65), "clasped": (0, 12, 4, -55, 48), "out": (0, 0, 88, 10, 5),
    "forward": (0, 86, 4, -20, 8), "overhead": (0, 165, 12, -20, 10), "vee": (15, 0, 145, 70, 8),
    "phone": (0, 15, 8, -28, 108), "goalpost": (10, 0, 85, 85, 90), "curl": (0, 8, 8, 0, 135),
    "on_head": (20, 0, 120, 85, 130), "bar": (0, -15, 45, 75, 135), "guard": (0, 45, 10, -30, 115),
}  # fmt: skip


def arm(*angles):
    return dict(zip(ARM, angles, strict=True))


def arms(rng, names=tuple(ARMS), alike=0.7):
    left, right = rng.choice(names, 2)
    both = np.array([ARMS[left], ARMS[left if rng.random() < alike else right]], float).T
    both += rng.normal(0, 4, (5, 1)) + rng.normal(0, 2, (5, 2))
    both[4] = abs(both[4])
    return arm(*both)


def upright(rng):
    knee = max(rng.normal(1.5, 2.5), -2) + rng.normal(0, 0.5, 2)
    return arms(rng, ["hanging", "straight"]) | {
        "knee": knee, "hip": knee / 2 - rng.uniform(1.5, 5), "spread": rng.uniform(-2.5, 5),
        "turnout": rng.uniform(0, 14) + rng.normal(0, 3, 2), "lean": rng.normal(-1, 2),
        "curl": rng.normal(2, 4), "nod": rng.normal(2, 6), "flat": 1, "planted": 1,
    }  # fmt: skip


def table(pose):
    return np.array([np.broadcast_to(pose.get(name, 0), 2) for name in NAMES], float)


def angles_of(rows):
    return dict(zip(NAMES, rows.transpose(1, 0, 2), strict=True))


def through(keys, rate=RATE):
    """Rows (n, names, 2) that ease through keys of (seconds since the last, pose)."""
    times = np.cumsum([seconds for seconds, _ in keys])
    curve = PchipInterpolator(times, [table(pose) for _, pose in keys])
    return curve(np.arange(times[0], times[-1], 1 / rate))


def fidget(rows, rng, rate=RATE, names=("twist", "sway", "nod", "look", "shoulder", "elbow")):
    time = np.arange(len(rows))[:, None, None] / rate
    for name in names:
        waves = np.sin(time * rng.uniform(0.4, 3, (2, 3)) + rng.uniform(0, 7, (2, 3))).sum(axis=2)
        rows[:, NAMES.index(name)] += waves * rng.uniform(0, 4 if name in ("look", "nod") else 1)
    return rows


def stood(rows, build, rng):
    angles = angles_of(fidget(rows, rng))
    points = articulate(angles, build)
    points[..., 1] -= points[..., 1].min(axis=1, keepdims=True)
    return footing.pin(footing.carry(points, angles["planted"]), angles["planted"], RATE)


def balanced(pose, build, most=50):
    """The pose, leaning so that its centre of mass is over its feet."""
    leans = np.linspace(-5, most, 30)
    points = articulate(pose | {"lean": leans[:, None]}, build)[..., 2]
    lean = leans[
        abs(points @ MASS - points[:, index("heel", "ankle", "toe")].mean(axis=1)).argmin()
    ]
    return pose | {"lean": lean, "nod": pose.get("nod", 0) - 0.5 * lean}


def crouch(stand, knee, build, rng):
    shin = min(knee * rng.uniform(0.3, 0.48), rng.uniform(33, 45))
    low = stand | {"knee": knee, "hip": knee - shin, "curl": rng.uniform(-3, 14)}
    return balanced(low, build, rng.uniform(25, 55))


def standing(build, rng):
    stand = upright(rng) | ({"spread": rng.uniform(5, 14)} if rng.random() < 0.2 else {})
    keys = []
    for _ in range(3):
        pose = stand | (arms(rng) if rng.random() < 0.7 else {}) | {"look": rng.normal(0, 18)}
        hinge = rng.uniform(20, 85)
        others = [
            {"sway": rng.normal(0, 18)},
            {"twist": rng.normal(0, 25), "swivel": rng.normal(0, 8)},
            {"lean": hinge, "curl": hinge * rng.uniform(0, 0.6), "hip": stand["hip"] + hinge / 6}
            | arm(0, hinge * 1.2, 8, -10, 10),
            {"ankle": -rng.uniform(15, 35), "hip": stand["hip"] - 3},
            {"spread": stand["spread"] + np.array([3, -3]), "sway": -3},
        ]
        pose |= others[rng.integers(len(others))] if rng.random() < 0.35 else {}
        keys += [(rng.uniform(0.8, 1.5), pose), (rng.uniform(0.5, 1.6), pose)]
    return stood(through(keys), build, rng)


def one_leg(build, rng):
    stand = upright(rng) | {"spread": -1}
    over = stand | {"spread": (-7, 5)} | arms(rng, ["hanging", "apart", "on_hip", "out", "crossed"])
    hip, knee, spread = [(70, 85, 3), (5, 85, 3), (0, 8, 32), (40, 15, 3)][rng.integers(4)]
    bend = rng.choice([2, 8, rng.uniform(20, 65)])
    up = over | {"hip": (0.6 * bend - 3, hip + bend / 3), "knee": (bend, knee), "flat": (1, 0),
                 "spread": (-8, spread), "planted": (1, 0), "ankle": (0, -12), "lean": bend / 2,
                 "sway": -spread / 4}  # fmt: skip
    free = over | {"planted": (1, 0), "knee": (3, 22), "hip": (-2, 9)}
    keys = [(0, stand), (0.6, over), (0.15, free), (rng.uniform(0.5, 1.2), up)]
    keys += [(rng.uniform(0.3, 2), up), (rng.uniform(0.6, 1.2), free), (0.15, over), (0.6, stand)]
    return stood(through(keys), build, rng)


def squat(build, rng):
    held = arms(rng, ["hanging", "on_hip", "crossed", "forward", "overhead", "on_head", "bar",
                      "guard"], 1)  # fmt: skip
    stand = upright(rng) | {"spread": rng.uniform(0, 8), "turnout": rng.uniform(4, 26)}
    top, pace, depth = stand | held, rng.uniform(0.7, 1.7), rng.uniform(60, 135)
    if rng.random() < 0.3:
        top, held = stand, arms(rng, ["forward", "guard"], 1)
    keys = [(0, top), (rng.uniform(0.2, 0.8), top)]
    for _ in range(2):
        low = crouch(stand | held, depth + rng.normal(0, 5), build, rng)
        if np.mean(low["elbow"]) < 40 and np.mean(low["shoulder"]) < 120:
            low["shoulder"] = low["shoulder"] + low["lean"]
        keys += [(pace, low), (rng.uniform(0.02, 0.4), low), (pace * rng.uniform(0.7, 1.1), top)]
        keys.append((rng.uniform(0.1, 0.7), top))
    return stood(through(keys), build, rng)


def seated(stand, rng, shin):
    hip = rng.uniform(72, 95)
    return stand | {"hip": hip, "knee": hip + shin, "lean": rng.uniform(-16, 4),
                    "curl": rng.uniform(4, 25)}  # fmt: skip


def sit_to_stand(build, rng):
    stand = upright(rng) | {"spread": rng.uniform(0, 5)}
    stand |= arms(rng, ["crossed", "crossed", "hanging", "forward", "clasped"], 1)
    sit, pace = seated(stand, rng, rng.uniform(5, 22)), rng.uniform(0.55, 1.4)
    if np.mean(sit["elbow"]) < 30 and np.mean(sit["shoulder"]) < 30:
        sit |= arm(0, 15, 10, -25, 50)
    off = sit | {"lean": rng.uniform(25, 45), "curl": 12, "nod": -15}
    rising = balanced(off | {"hip": 0.68 * sit["hip"], "knee": 0.75 * sit["knee"]}, build)
    cycle = [(0.55 * pace, off), (0.35 * pace, rising), (0.6 * pace, stand),
             (rng.uniform(0.1, 1), stand), (0.7 * pace, rising), (0.4 * pace, off),
             (0.55 * pace, sit), (rng.uniform(0.1, 0.8), sit)]  # fmt: skip
    return stood(through([(0, sit), (0.6, sit), *cycle * (1 + (pace < 0.9))]), build, rng)


def sitting(build, rng):
    sit = seated(upright(rng) | {"turnout": rng.uniform(-2, 22)}, rng, rng.uniform(-30, 15))
    keys, kicks = [], rng.random() < 0.3
    for i in range(3):
        pose = (
            sit | arms(rng)
            if rng.random() < 0.5
            else sit | arm(0, rng.uniform(10, 45), 10, -25, 60)
        )
        pose |= {
            "lean": sit["lean"] + rng.choice([0, 0, rng.uniform(0, 35)]),
            "twist": rng.normal(0, 10),
            "look": rng.normal(0, 20),
            "nod": rng.normal(5, 10),
        }
        if kicks:
            pose |= {"knee": (sit["knee"], rng.uniform(0, 25) if i == 1 else sit["knee"]),
                     "planted": (1, 0), "flat": (1, i != 1)}  # fmt: skip
        keys += [(rng.uniform(0.8, 1.5), pose), (rng.uniform(0.4, 1.3), pose)]
    return stood(through(keys), build, rng)


def lunge(build, rng):
    stand = upright(rng) | arms(rng, ["hanging", "on_hip", "guard", "on_head", "overhead"], 1)
    stand |= {"turnout": rng.uniform(0, 6), "spread": rng.uniform(-1, 2)}
    pace, depth, way = rng.uniform(0.8, 1.4), rng.uniform(0.65, 1), rng.integers(4)
    split = stand | {"hip": (27, -18), "knee": (12, 22), "ankle": (0, -20)}
    low = split | {"hip": (86, 6), "knee": (98, 106), "ankle": (0, -58), "lean": rng.uniform(0, 25)}
    if way == 0:  # sideways, from a wide stance
        split = stand | {"spread": 24, "hip": 0, "knee": 4}
        low = split | {"spread": (7, 45), "hip": (66, 18), "knee": (86, 4), "lean": 35, "nod": -20}
    low = dict(zip(NAMES, table(split) + depth * (table(low) - table(split)), strict=True))
    dip = [(0.8 * pace, low), (rng.uniform(0.05, 0.4), low), (0.8 * pace, split)]
    if way < 2:
        return stood(through([(0, split), (0.4, split), *dip, (0.3, split), *dip]), build, rng)
    if way == 2:  # a step forward
        free = {"planted": (0, 1)}
        swing = stand | free | {"hip": (42, -9), "knee": (68, 10), "ankle": (-8, 0)}
    else:
        free = {"planted": (1, 0)}
        swing = stand | free | {"hip": (10, 2), "knee": (16, 62), "ankle": (0, -45), "lean": 8}
    moving = 1 - np.array(free["planted"])
    near, far = (
        pose
        | free
        | {"hip": np.add(pose["hip"], 17 * moving), "knee": np.add(pose["knee"], 32 * moving)}
        for pose in (stand, split)
    )
    step = [(0.15, near), (0.25 * pace, swing), (0.25 * pace, far), (0.15, split)]
    back = [(0.15, far), (0.25 * pace, swing), (0.25 * pace, near), (0.15, stand)]
    return stood(through([(0, stand), (0.5, stand), *step, *dip, *back, (0.5, stand)]), build, rng)


def push(low, high, speed, build):
    """Rows from `low` to `high`, timed so that the centre of mass ends rising at `speed`."""
    shares = np.linspace(0, 1, 40)
    points = articulate(angles_of(low + shares[:, None, None] * (high - low)), build)[..., 1]
    height = np.maximum.accumulate(points @ MASS - points.min(axis=1))
    rise = height[-1] - height[0]
    time = np.linspace(0, 1, max(round(2.1 * rise / speed * RATE), 4))
    return low + np.interp(height[0] + rise * time**2.1, height, shares)[:, None, None] * (
        high - low
    )


def jump(build, rng):
    way = rng.choice(["up", "forward", "hops", "jacks", "tuck"], p=[0.4, 0.2, 0.15, 0.15, 0.1])
    quick, swings = way in ("hops", "jacks"), rng.random() < 0.6
    stand = upright(rng) | ({} if swings else arms(rng, ["on_hip"]))
    flight = rng.uniform(0.16, 0.3) if quick else rng.uniform(0.32, 0.68)
    flight *= anatomy.leg_length(build) ** 0.5
    ahead = rng.uniform(12, 26) * (way == "forward")

    def poses(i):
        base = stand
        if way == "jacks":
            base = (
                stand | {"spread": 15 * (i % 2)} | arm(10, 0, 15 + 135 * (i % 2), 70 * (i % 2), 15)
            )
        low = crouch(base, rng.uniform(35, 50) if quick else rng.uniform(70, 110), build, rng)
        high = base | {"knee": 8, "hip": 1, "ankle": -25 if quick else -42, "lean": 4}
        if way == "jacks":
            high |= {"raise": 45 + 75 * (i % 2)}
        return low, high

    low, high = poses(0)
    if swings and not quick:
        low |= arm(0, -rng.uniform(20, 55), 12, 0, 15)
        high |= arm(0, rng.uniform(70, 150), 15, -10, rng.uniform(20, 70))
    parts = [through([(0, stand), (0.6, stand), (rng.uniform(0.4, 0.7), low), (0.02, low)])]
    for i in range(6 if quick else 1):
        high |= {"hip": high["hip"] - ahead, "lean": high["lean"] + ahead}
        next_low, next_high = poses(i + 1)
        touch = next_high | {"knee": 16 + ahead / 2, "hip": 8 + ahead, "lean": 6 + ahead / 2,
                             "ankle": -25 if quick else ahead - 32}  # fmt: skip
        if swings and not quick:
            touch |= arm(0, rng.uniform(10, 60), 20, -10, 45)
            next_low |= arm(0, rng.uniform(30, 80), 15, -20, 50)
        air = dict(zip(NAMES, (table(high) + table(touch)) / 2, strict=True))
        if way in ("tuck", "forward"):
            tuck = rng.uniform(45, 100)
            air |= {"hip": 0.85 * tuck - ahead / 2, "knee": 1.15 * tuck, "lean": 15}
        flying = through([(0, high), (flight / 2, air), (flight / 2, touch)])[1:]
        flying[:, -1] = 0
        parts += [push(table(low), table(high), G * flight / 2, build), flying,
                  push(table(next_low), table(touch), G * flight / 2, build)[::-1]]  # fmt: skip
        low, high = next_low, next_high
    parts.append(through([(0, low), (0.02, low), (rng.uniform(0.5, 0.9), stand), (0.6, stand)]))
    rows = np.concatenate(parts)
    upper = slice(NAMES.index("lean"), NAMES.index("turnout"))
    rows[:, upper] = gaussian_filter1d(rows[:, upper], 0.05 * RATE, axis=0)
    points = stood(rows, build, rng)
    flights, count = label(rows[:, -1, 0] == 0)
    for number in range(1, count + 1):
        start, end = np.flatnonzero(flights == number)[[0, -1]] + [-1, 1]
        centre, time = MASS @ points, np.arange(end - start + 1)[:, None] / RATE
        velocity = (centre[start] - centre[start - 6]) * RATE / 6 * [0, 0, way == "forward"]
        velocity[1] = (centre[end, 1] - centre[start, 1]) / time[-1, 0] + G * time[-1, 0] / 2
        shift = centre[start] + velocity * time - [0, G / 2, 0] * time**2 - centre[start : end + 1]
        points[start : end + 1] += shift[:, None]
        points[end + 1 :] += shift[-1]
    return footing.pin(points, rows[:, -1], RATE)


def running(build, rng):
    """From a steady run to a sprint, on a spring: the floor pushes with half a sine."""
    effort = rng.random()
    period = (0.7 - 0.24 * effort) * anatomy.leg_length(build) ** 0.5
    stance = 0.33 - 0.13 * effort
    phases = np.r_[
        0, stance / 2, stance, stance + (1 - stance) * np.array([0.18, 0.45, 0.7, 0.87, 1])
    ]
    steady = {"hip": [24, 17, -20, -20, 6, 38, 36], "knee": [17, 43, 19, 48, 98, 70, 24],
              "ankle": [0, 22, -18, -24, -6, 2, 2]}  # fmt: skip
    sprint = {"hip": [28, 14, -24, -20, 24, 72, 52], "knee": [24, 42, 20, 68, 134, 98, 36],
              "ankle": [-8, 18, -22, -30, -10, 2, -4]}  # fmt: skip
    time = np.arange(round(rng.uniform(2.5, 4) * RATE)) / RATE
    phase = (time[:, None] / period + rng.random() + [0, 0.5]) % 1
    swing = -np.cos(2 * np.pi * (phase - 0.82))
    pose = {
        "lean": rng.uniform(2, 12),
        "curl": rng.uniform(0, 8),
        "nod": -6,
        "spread": -3.5,
        "turnout": rng.uniform(0, 7),
        "raise": rng.uniform(10, 22),
        "roll": -rng.uniform(10, 35),
        "shoulder": -14 + (25 + 35 * effort) * rng.uniform(0.8, 1.1) * swing,
        "elbow": rng.uniform(78, 105) + (12 + 14 * effort) * swing,
        "twist": -rng.uniform(10, 18) * swing[:, :1],
        "swivel": 5 * swing[:, :1],
    }
    for name in steady:
        values = np.add(np.multiply(1 - effort, steady[name]), np.multiply(effort, sprint[name]))
        values[3:] += rng.normal(0, 3.5, 4)
        pose[name] = CubicSpline(phases, np.r_[values, values[0]], bc_type="periodic")(phase)
    points = articulate(pose, build)
    planted = (phase < stance).astype(float)
    step = phase.min(axis=1)
    pushed = np.minimum(step, stance)
    lift = (pushed - stance / np.pi * np.sin(np.pi * pushed / stance)) / 4 + (step - pushed) / 2
    height = G * period**2 * (lift - step**2 / 2 - (0.25 - stance / 2) * step)
    points += (np.outer(height, [0, 1, 0]) - MASS @ points)[:, None]
    _, gap, slip = footing.sole_motion(points)[1:][planted[1:] > 0].mean(axis=0)
    points -= (np.outer(time, [0, 0, slip * RATE]) + np.array([0, gap, 0]))[:, None]
    return footing.pin(points, planted, RATE)


def cycling(build, rng):
    thigh, shin = -build[index("left_knee", "left_ankle"), 1]
    leg, time = thigh + shin, np.arange(round(rng.uniform(3, 5) * RATE))[:, None] / RATE
    crank = 2 * np.pi * (time * rng.uniform(50, 105) / 60 + rng.random() + [0, 0.5])
    toes_down = rng.uniform(10, 22) - 12 * np.sin(crank + 0.5)
    seat = np.radians(rng.uniform(68, 78))
    axle = leg * rng.uniform(0.83, 0.885) * np.exp(-1j * seat)  # forward + i up, from the hips
    ankle = axle + 0.2j * leg * np.exp(-1j * crank)
    ankle -= leg * (0.14 - 0.065j) * np.exp(-1j * np.radians(toes_down))
    span = np.minimum(abs(ankle), 0.985 * leg)
    knee = np.arccos((span**2 - thigh**2 - shin**2) / (2 * thigh * shin))
    hip = np.angle(ankle) + np.pi / 2 + np.arcsin(shin * np.sin(knee) / span)
    lean = rng.uniform(0, 52)
    pose = arm(0, 42 + 0.95 * lean, rng.uniform(3, 16), -20, rng.uniform(12, 35 + lean)) | {
        "hip": np.degrees(hip), "knee": np.degrees(knee), "ankle": -toes_down, "flat": 1,
        "lean": lean, "curl": 5 + lean * rng.uniform(0.3, 0.6), "nod": -0.9 * lean,
        "sway": rng.uniform(0, 2) * np.sin(crank[:, :1]), "look": rng.normal(0, 8) * np.sin(time),
    }  # fmt: skip
    pose["shoulder"] -= pose["elbow"] / 2
    speed = rng.choice([0, rng.uniform(2, 8)])
    return (
        articulate(pose, build) + ([0, 0.34 * leg - axle.imag, 0] + time * [0, 0, speed])[:, None]
    )


def throwing(build, rng):
    """With the right arm or both, from a stride with the left foot ahead."""
    stride, pace, way = rng.uniform(0.6, 1.25), rng.uniform(0.8, 1.5), rng.integers(5)

    def legs(forward):
        hip = np.add((22, -12), forward * np.array([12, -7])) * stride
        knee = np.add((14, 14), forward * np.array([24, 8])) * stride
        return {
            "hip": hip,
            "knee": knee,
            "ankle": (0, -(12 + 30 * forward) * stride * (forward > 0)),
        }

    stand = upright(rng) | {"turnout": (0, rng.uniform(10, 40)), "spread": 3}
    if way < 3:  # overarm: wound up, cocked, released, followed through
        slot = rng.uniform(85, 125)
        acts = [
            arm((25, -20), 0, (80, 80), (0, 50), (35, 75))
            | {"swivel": -45, "twist": -35, "look": 70, "lean": -5},
            arm((20, -8), 0, (55, 95), (0, 145), (95, 95))
            | {"swivel": -5, "twist": -8, "look": 12, "curl": -12},
            arm((0, 20), (-10, 0), (25, slot), (0, 90), (105, 22))
            | {"swivel": 12, "twist": 15, "look": -20, "lean": 20, "sway": -18},
            arm((0, 100), (-30, 0), (20, 60), (0, -30), (90, 30))
            | {"swivel": 20, "twist": 35, "look": -40, "lean": 35, "curl": 18, "nod": -30},
        ]
    elif way == 3:  # underarm
        acts = [arm(0, (25, angle), (30, 10), 0, (30, 12)) | {"lean": lean, "twist": angle / 6}
                for angle, lean in ((-55, 22), (0, 25), (70, 18), (120, 8))]  # fmt: skip
    else:  # with both hands, from behind the head
        acts = [
            arm(0, angle, 14, -20, elbow) | {"curl": curl, "lean": curl / 2}
            for angle, elbow, curl in ((160, 105, -16), (165, 85, -12), (145, 20, 8), (70, 12, 24))
        ]
    ready = stand | legs(0) | arms(rng, ["phone", "guard", "hanging"])
    keys = [(0, ready), (0.4, ready)]
    for seconds, forward, act in zip(
        (0.8, 0.2, 0.09, 0.25), (-0.3, 0.5, 0.8, 1), acts, strict=True
    ):
        keys.append((seconds * pace, stand | legs(forward) | act))
    return stood(through([*keys, (0.9 * pace, ready), (0.3, ready)]), build, rng)


def floor_exercises(rng):
    """By posture: the start, the end, the points that rest on the floor, and those held still."""
    u = rng.uniform
    back = {"pitch": -90, "hip": -3, "knee": u(0, 6), "ankle": -u(15, 40), "turnout": u(0, 25),
            "spread": u(-1, 8)} | arm(0, -5, u(8, 60), 0, 8)  # fmt: skip
    bent = back | {"hip": 48, "knee": 105, "flat": 1, "ankle": 0, "turnout": 0, "spread": 2}
    hands = arms(rng, ["crossed", "on_head", "forward", "guard"], 1)
    front = {
        "pitch": 90,
        "hip": 3,
        "knee": 5,
        "ankle": -55,
        "spread": u(0, 6),
        "nod": -15,
        "look": rng.normal(0, 40),
    } | arm(*[(0, 5, 15, 0, 8), (5, 0, u(80, 150), 85, u(20, 100))][rng.integers(2)])
    plank = {"pitch": 70, "knee": 2, "ankle": 5, "hip": u(0, 8), "nod": -10} | arm(
        0, 72, 10, -20, 5
    )
    fours = plank | {"pitch": 82, "hip": 82, "knee": 92, "ankle": -55, "shoulder": 84}
    curl = u(5, 70)
    side = {
        "pitch": -90,
        "spin": 90,
        "hip": curl,
        "knee": curl * u(1, 1.5),
        "spread": (2, -8),
        "ankle": -20,
        "sway": 8,
    } | arm(0, (u(70, 160), u(10, 50)), (0, -8), (0, -40), (u(10, 100), u(20, 90)))
    trunk, flank = "hip spine shoulder", "left_hip left_shoulder left_knee"
    return {
        "supine": [
            (back, back | arms(rng), f"{trunk} head heel", "hip heel"),
            (bent, bent | arms(rng), f"{trunk} head heel", "hip heel"),
            (back, back | {"hip": (u(35, 85), -3)}, f"{trunk} head right_heel", "hip right_heel"),
            (
                back,
                back | {"hip": (u(70, 120), -3), "knee": (u(90, 130), 3)},
                f"{trunk} head right_heel",
                "hip",
            ),
            (back, back | {"hip": u(40, 90), "knee": u(0, 90)}, f"{trunk} head", "hip"),
            (
                bent,
                bent | {"pitch": -115, "hip": 0, "knee": 95, "nod": 45, "shoulder": -28},
                "shoulder head heel wrist",
                "shoulder heel",
            ),
            (
                bent | hands,
                bent | hands | {"lean": u(0, 60), "curl": 32, "nod": 20},
                "hip heel",
                "hip heel",
            ),
            (
                back | {"lean": 75, "curl": 15, "shoulder": 15, "elbow": 40},
                back | {"lean": 95, "curl": 35, "shoulder": 110, "raise": 5},
                "hip heel",
                "hip heel",
            ),
        ],
        "prone": [
            (front, front | {"look": 0}, "hip chest knee wrist", "hip"),
            (
                front,
                front | {"knee": (u(70, 120), rng.choice([5, 90])), "ankle": -25},
                "hip chest knee wrist",
                "hip",
            ),
            (
                front,
                front | {"lean": -12, "curl": -u(10, 30), "hip": -u(0, 12), "look": 0},
                "hip",
                "hip",
            ),
            (
                plank,
                plank | {"pitch": 85, "elbow": 105, "shoulder": -15, "raise": 35},
                "wrist big_toe",
                "wrist big_toe",
            ),
            (plank | {"pitch": 82, "elbow": 90, "shoulder": 82},) * 2
            + ("elbow wrist big_toe", "elbow big_toe"),
            (
                fours,
                fours | {"hip": (-5, 82), "knee": (5, 92), "shoulder": (84, 170)},
                "left_wrist right_knee right_big_toe",
                "left_wrist right_knee",
            ),
        ],
        "side": [
            (side, side | {"hip": curl + u(-5, 25), "knee": side["knee"] + 15}, flank, "left_hip"),
            (
                side,
                side | {"spread": (-2, u(20, 45)), "hip": (curl, 5), "knee": (side["knee"], 3)},
                flank,
                "left_hip left_knee",
            ),
            (side, side | {"spin": u(20, 60)}, "left_hip left_shoulder", "left_hip"),
        ],
    }


def lying(posture, build, rng):
    """Keyed angles, changed as little as will rest the body on the floor (Gauss-Newton)."""
    options = floor_exercises(rng)[posture]
    start, end, resting, still = options[rng.integers(len(options))]
    resting, still = index(*resting.split()), index(*still.split())
    pace, rate = rng.uniform(0.8, 1.8), 10
    cycle = [(pace, end), (rng.uniform(0.1, 0.8), end), (pace, start), (0.3, start)]
    keyed = through([(0, start), (0.5, start), *cycle * (1 + (pace < 1.1))], rate)
    keyed = fidget(keyed, rng, rate, ("look", "nod"))
    free = [(name, slice(None)) for name in ("pitch", "curl", "nod", "sway")]
    free += [(name, side) for name in ("hip", "knee", "spread", "shoulder", "raise", "elbow")
             for side in (0, 1)]  # fmt: skip
    moves = np.zeros((len(free), *keyed.shape[1:]))
    for move, (name, side) in zip(moves, free, strict=True):
        move[NAMES.index(name), side] = 1
    flesh = FLESH * np.linalg.norm(build[index("sacrum")]) / 0.128

    def placed(changes):
        rows = keyed + np.tensordot(changes, moves, 1)
        for name in ("knee", "elbow"):
            rows[..., NAMES.index(name), :] = abs(rows[..., NAMES.index(name), :])
        points = articulate(angles_of(rows.reshape(-1, *keyed.shape[1:])), build)
        points = points.reshape(*rows.shape[:-2], -1, 3)
        points -= points[..., still, :].mean(axis=-2, keepdims=True)
        points[..., 1] -= (points[..., 1] - flesh)[..., resting].mean(axis=-1, keepdims=True)
        return points

    changes, stiffness = np.zeros((len(keyed), len(free))), 4e-4  # metres that a degree is worth
    for _ in range(5):
        points = placed(changes + np.r_[np.zeros((1, len(free))), np.eye(len(free))][:, None] / 10)
        height = points[..., 1] - flesh
        drift = (points[:, :, still, ::2] - points[0, 0, still, ::2]).reshape(*height.shape[:2], -1)
        errors = np.concatenate([height[..., resting], height * (height[0] < 0.002), drift], axis=2)
        slopes = (errors[1:] - errors[0]).transpose(1, 0, 2) * 10
        normal = slopes @ slopes.transpose(0, 2, 1) + stiffness**2 * np.eye(len(free))
        pull = slopes @ errors[0][..., None] + stiffness**2 * changes[..., None]
        changes -= np.linalg.solve(normal, pull)[..., 0].clip(-10, 10)
    if abs(errors[0]).max() > 0.04:  # such as arms behind the back, which no small change mends
        return lying(posture, build, rng)
    changes = gaussian_filter1d(changes, 0.8, axis=0, mode="nearest")
    time = np.arange(len(keyed)) / rate
    points = CubicSpline(time, placed(changes))(np.arange(0, time[-1], 1 / RATE))
    return footing.pin(
        anatomy.retarget(points, build) + points[:, index("hip")].mean(axis=1)[:, None],
        np.zeros((len(points), 2)),
        RATE,
    )
