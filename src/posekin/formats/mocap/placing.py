"""Poses as motion-capture tools expect them: upright, in metric units and timed in seconds."""

import re

import numpy as np

from posekin.body.axes import METRES, guess_up, human_scale, sample
from posekin.body.upright import is_lifted, stand_upright, with_up
from posekin.errors import InputError
from posekin.poses.poses import Poses

_SPELLINGS = {"meter": "m", "metre": "m", "centimeter": "cm", "centimetre": "cm", "inch": "in",
              "millimeter": "mm", "millimetre": "mm", "inche": "in", "feet": "ft",
              "pixel": "px"}  # fmt: skip
_METRIC = ("m", "cm", "mm")
_MOSTLY = 0.75
_NEAR_FLOOR = 0.3  # metres


def usual_up(poses: Poses, format: str) -> str:
    """The up axis that the users of a format expect."""
    return "z" if format == "c3d" else poses.rig.up if format == "bvh" and poses.rig else "y"


def refuse_unfamiliar(poses: Poses, title: str) -> None:
    """Refuse to pass on lifted poses that are mostly guesses, where the format cannot say so."""
    if poses.unfamiliar is None:
        return
    lifted = np.isfinite(poses.positions[:, 0, 0])
    if (share := poses.unfamiliar.sum() / max(lifted.sum(), 1)) > _MOSTLY:
        raise InputError(
            f"{100 * share:.0f} % of these poses are unlike anything that the model has seen, and "
            f"{title} cannot mark them. Likely causes are a wrong --layout, --map, --image-size or "
            "--fps, another kind of subject, or a movement that needs `posekin train --add-to`. "
            "Write .npz and look at it with `posekin view`, or give --force."
        )


def on_one_floor(poses: Poses, format: str) -> tuple[Poses, list[str]]:
    """Lifted poses stood upright, before they are parted into bodies. Others are left alone."""
    if not is_lifted(poses):
        return poses, []
    standing = stand_upright(poses, usual_up(poses, format))
    notes = list(standing.notes[len(poses.notes) :])
    if not poses.units and format != "bvh" and (metres := human_scale(poses)):
        standing = standing.replace(positions=standing.positions * metres, units="m")
        notes.append("The model's library has no units, so an average adult's size was assumed.")
    return standing, notes


def turned_up(poses: Poses, format: str) -> tuple[Poses, list[str]]:
    """`poses` with the up axis of a format that cannot state another."""
    wanted, notes = usual_up(poses, format), list[str]()
    if not poses.up and poses.rig and format == "bvh":  # they are in that rig's own axes
        return poses, notes
    if not (up := poses.up or _evident_up(poses)):
        return poses, [f"The axes were kept, as up is not known. If it is not {wanted}, give --up."]
    if up != wanted:
        known = "is" if poses.up else "seems, from how the person stands, to be"
        notes.append(f"Up {known} {up}; the poses were turned so that {wanted} is up.")
    return with_up(poses.replace(up=up), wanted), notes


def _evident_up(poses: Poses) -> str | None:
    """The axis along which a person stands, if their lowest point is near zero on it."""
    metres = human_scale(poses)
    if not metres or (up := guess_up(poses)) not in ("x", "y", "z"):
        return None
    lowest = np.fmin.reduce(sample(poses)[..., "xyz".index(up)], axis=1)
    return up if abs(np.nanmedian(lowest)) * metres < _NEAR_FLOOR else None


def unit_named(text: str) -> str | None:
    """The symbol of a unit that a file names."""
    name = text.strip().lower()
    return _SPELLINGS.get(name.removesuffix("s"), name) or None


def in_metric_units(poses: Poses, title: str) -> tuple[Poses, list[str]]:
    """`poses` in m, cm or mm. `units` may be a multiple, such as "0.45 in"."""
    units = unit_named(poses.units or "")
    if units in _METRIC:
        return poses.replace(units=units), []
    if (given := re.fullmatch(r"(\d*\.?\d+)? ?([a-z]+)", units or "")) and given[2] in METRES:
        factor = float(given[1] or 1) * METRES[given[2]]
        converted = poses.replace(positions=poses.positions * factor, units="m")
        return converted, [f"Lengths were converted from {units} to m."]
    metres = human_scale(poses) or 0.0
    fitting = [name for name in _METRIC if 0.75 < metres / METRES[name] < 1.5]
    if fitting and not units:
        note = f"The units are not stated; by the person's size they are {fitting[0]}."
        return poses.replace(units=fitting[0]), [note]
    example = f", or a multiple: {metres:.3g}m makes an average adult" if metres else ""
    cure = "Train the model with" if poses.std is not None else "Give"
    raise InputError(
        f"{title} states its units, and these poses' are {units or 'unknown'}. {cure} --units "
        f"{', '.join(METRES)}{example}."
    )


def rounded(lengths: np.ndarray) -> np.ndarray:
    """Lengths cut to nine digits of the largest, which is all that a text file need hold."""
    largest = max(np.nanmax(lengths, initial=1e-30), -np.nanmin(lengths, initial=0))
    return lengths.astype(float).round(8 - int(np.floor(np.log10(largest))))
