"""Label Studio's JSON export: a task for each picture, with points in per cent of its size."""

from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.options import ReadOptions
from posekin.poses.poses import Poses

Body = dict[str, tuple[float, float]]


def read(path: Path, options: ReadOptions) -> Poses:
    """Labelled stills, from each task's last annotation."""
    content = jsonfile.load(path)
    tasks = content if isinstance(content, list) else [content]
    found = [(i, body) for i, task in enumerate(tasks) for body in _bodies(task, i)]
    if not found:
        raise InputError("No task has an annotation with keypoints.")
    names = list(dict.fromkeys(name for _, body in found for name in body))
    positions = [[body.get(name, (np.nan, np.nan)) for name in names] for _, body in found]
    frame = np.array([i for i, _ in found])
    images = np.array([str(next(iter(task.get("data", {}).values()), "")) for task in tasks])
    image = images[frame] if all(images) else None
    return Poses(np.array(positions), names, frame=frame, image=image, units="px", labelled=True)


def _bodies(task: dict[str, Any], number: int) -> list[Body]:
    """The points of each box that they are tied to, or else of the whole picture."""
    done = [one for one in task.get("annotations", []) if not one.get("was_cancelled")]
    regions = done[-1]["result"] if done else []
    boxes = {region.get("id") for region in regions if "rectanglelabels" in region.get("value", {})}
    ties = [(r["from_id"], r["to_id"]) for r in regions if r.get("type") == "relation"]
    owners = {a: b for tie in ties for a, b in (tie, tie[::-1]) if b in boxes}
    bodies: dict[str | None, Body] = {}
    for region in regions:
        if labels := (value := region.get("value", {})).get("keypointlabels"):
            body = bodies.setdefault(owners.get(region.get("id"), region.get("parentID")), {})
            if labels[0] in body:
                raise InputError(
                    f"Task {number + 1} has {labels[0]} twice. Tie each point to its body's box."
                )
            body[labels[0]] = (
                value["x"] * region["original_width"] / 100,
                value["y"] * region["original_height"] / 100,
            )
    return list(bodies.values())
