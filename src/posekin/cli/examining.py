"""What `check` and `repair` do with one recording."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posekin import InputError, Poses, Repairer, read, write
from posekin.batch.job import Job, Summary
from posekin.batch.plan import Plan
from posekin.cli.options import Options, Reading, Writing
from posekin.cli.train import open_model
from posekin.cli.view import match_video
from posekin.formats.detect import recordings
from posekin.formats.table import read_each
from posekin.formats.tables.cells import as_cells
from posekin.repair.changes import REASONS, Repair
from posekin.repair.fragments import join_tracks
from posekin.wording import counted


def files_in(judging: Options) -> list[Path | None]:
    """The examples or the model that these options name, which are never overwritten."""
    examples = [file for path in judging.get("examples", ()) for file in recordings(path)]
    return [*examples, judging.get("model")]


class Examiner:
    """Learns from the one source that the user chose. With no `repairer`, from each input."""

    def __init__(
        self,
        plan: Plan,
        reading: Reading,
        video: Path | None,
        examples: Sequence[Path] = (),
        from_track: bool = False,
        model: Path | None = None,
        individuals: int | None = None,
        ignore: str = "",
        **options: Any,
    ) -> None:
        if sum(map(bool, (examples, from_track, model))) > 1:
            raise InputError("Give only one of --examples, --from-track and --model.")
        self.reading, self.video, self.individuals = reading, video, individuals
        names = tuple(filter(None, map(str.strip, ignore.split(","))))
        self.options = options = dict[str, Any](smooth=False, blank=False, ignore=names) | options
        if from_track or (plan.is_single and examples == [plan.jobs[0].source]):
            self.repairer = None
        elif examples:
            # The other options describe the input: its rate, its names, the part of it to use.
            general = {k: v for k, v in reading.items() if k in ("layout", "negative_missing")}
            self.repairer = Repairer(**options).fit(read_each(examples, **general))
        elif model:
            loaded = open_model(model, "Lifter", "Repairer")
            self.repairer = getattr(loaded, "repairer_", loaded)
            vars(self.repairer).update(options)
        else:
            self.repairer = Repairer.human(**options)

    def check(self, top: int, job: Job) -> Summary:
        """Say why the `top` suspects are so, and list them all in any output."""
        found = self._examine(job, proposed=True)
        ranking, scores = found.ranked()
        rows = ranking[: None if job.output else top]
        whys, columns = [found.why(row) for row in rows], _places(found.poses, rows)
        lines = [*_tally(found, "A repair would change"), *found.poses.notes]
        if len(rows) and top:
            suspects = counted(len(ranking), "suspect pose")
            lines.append(f"The worst of {suspects} (body sizes off in all):")
        for i, why in enumerate(whys[:top]):
            place = ", ".join(f"{name} {values[i]}" for name, values in columns.items())
            lines.append(f"{scores[rows[i]]:7.2f}  {place}: {why}")
        if job.output:
            columns |= {"score": np.round(scores[rows], 3), "why": np.array(whys, str)}
            _write_table(job.output, columns)
        return Summary(lines, faulty=len(found.changes) > 0 or bool(found.doubtful.any()))

    def repair(self, writing: Writing, job: Job) -> Summary:
        """Write the repaired poses, and the list of their changes."""
        assert job.output is not None
        found = self._examine(job, proposed=False)
        poses, changes = found.poses, found.changes
        written = write(poses, job.output, **writing)
        columns = _places(poses, changes.row)
        columns["keypoint"] = np.array(poses.keypoints)[changes.keypoint]
        columns["reason"] = np.array(REASONS)[changes.reason]
        # Columns named old_x and old_y would make this list read as a file of poses.
        for age, points in ("old", changes.old), ("new", changes.new):
            columns |= {f"{age}_{'xyz'[i]}_value": values for i, values in enumerate(points.T)}
        beside = job.output.with_name(f"{job.output.name.removesuffix('.csv')}.changes.csv")
        _write_table(job.extras.get("list of changes", beside), columns)
        lines = _tally(found, "Repaired")
        if self.options["smooth"]:
            lines.append("Smoothed the jitter too; those small moves are not listed.")
        return Summary([*lines, *poses.notes, *written.notes])

    def _examine(self, job: Job, *, proposed: bool) -> Repair:
        """Also writes the job's report, if it has one."""
        poses = read(job.source, **self.reading)
        match_video(self.video, poses, self.reading)
        if self.individuals:
            poses = join_tracks(poses, self.individuals)
        found = (self.repairer or Repairer(**self.options).fit(poses)).examine(poses)
        if "report" in job.extras:
            from posekin.report.page import write_report

            write_report(
                job.extras["report"],
                observed=poses,
                repaired=found.poses,
                reasons=found.changes,
                footage=self.video,
                title=job.source.name,
                proposed=proposed,
            )
        return found


def _tally(found: Repair, verb: str) -> list[str]:
    """How many points were changed and why, and how many more are doubted."""
    total = counted(found.doubtful.size, "point")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in found.changes.counts().items())
    lines = [f"{verb} {len(found.changes):,} of {total}: {reasons}."] if reasons else []
    if left := int(found.unmended.sum()):
        lines.append(f"Probably wrong, but beyond repair: {counted(left, 'point')} (see --blank).")
    return lines or [f"Found no faults in {total}."]


def _places(poses: Poses, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The columns by which a person finds these rows."""
    columns = {"frame": rows if poses.frame is None else poses.frame[rows]}
    arrays, names = poses.row_arrays(), ["individual", "image"]
    if (
        poses.frame is not None
        and poses.individual is None
        and len(set(arrays.get("clip", ()))) > 1
    ):
        names.append("clip")
    return columns | {name: arrays[name][rows] for name in names if name in arrays}


def _write_table(path: Path, columns: dict[str, np.ndarray]) -> None:
    """A CSV file of equally long arrays. A missing number is an empty cell."""

    def cells(values: np.ndarray) -> list[str]:
        if values.dtype.kind != "f":
            return as_cells(values)
        return [f"{value:.9g}" if value == value else "" for value in values.tolist()]

    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(columns) + "\n")
        for start in range(0, len(columns["frame"]), 50_000):
            some = (cells(values[start : start + 50_000]) for values in columns.values())
            file.writelines(",".join(row) + "\n" for row in zip(*some, strict=True))
