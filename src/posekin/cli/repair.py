"""`posekin repair`, and what `posekin check` shares with it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from posekin.cli import batching
from posekin.cli.options import Options, option, shared_options
from posekin.cli.view import Report, Video, check_video, match_video
from posekin.errors import InputError

if TYPE_CHECKING:
    from posekin.batch.plan import Plan
    from posekin.poses.poses import Poses
    from posekin.repair.changes import Repair
    from posekin.repair.repairer import Repairer


Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="2D or 3D keypoints: files or folders.")
]
Examples = Annotated[
    list[Path] | None,
    option("Labels or 3D motion to learn from. Default: a human body.", "FILE..."),
]
FromTrack = Annotated[bool, option("Learn from each input itself.", None, "--from-track")]
Model = Annotated[Path | None, option("A saved Repairer, or a trained model.", "MODEL", "--model")]
MaxGap = Annotated[float, option("The longest gap to fill. Default: 2.", "SECONDS")]
Ignore = Annotated[list[str] | None, option("Keypoints to leave alone.", "NAME,...")]


@shared_options
def repair(
    inputs: Inputs,
    output: Annotated[Path, option("A file, or a folder for many.", "OUT", "-o", "--output")],
    examples: Examples = None,
    from_track: FromTrack = False,
    model: Model = None,
    smooth: Annotated[bool, option("Also remove jitter.", None, "--smooth")] = False,
    blank: Annotated[
        bool, option("Empty doubtful points, and guess none.", None, "--blank")
    ] = False,
    individuals: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Join the tracks into this many animals.")
    ] = None,
    max_gap: MaxGap = 2.0,
    ignore: Ignore = None,
    changes: Annotated[
        Path | None,
        option("Where to list the changes. Default: beside OUT.", "FILE.csv"),
    ] = None,
    report: Report = None,
    video: Video = None,
    jobs: batching.Jobs = None,
    scheduler: batching.Scheduler = None,
    redo: batching.Redo = False,
    *,
    reading: Options,
    writing: Options,
) -> None:
    """Undo side swaps, jumps and mixed-up individuals, and fill gaps."""
    plan = batching.plan(
        inputs,
        output,
        extras={"report": report, "list of changes": changes},
        protect=[*example_files(examples), model, video],
        format=writing.get("format"),
    )
    options = {"max_gap": max_gap, "smooth": smooth, "blank": blank, "ignore": names_in(ignore)}
    examiner = Examiner.of(plan, examples, from_track, model, options, reading, video)
    work = partial(_repair_one, replace(examiner, individuals=individuals), writing)
    batching.run(plan, work, jobs=jobs, scheduler=scheduler, redo=redo)


@dataclass(frozen=True)
class Examiner:
    """Reads a recording and examines it with `repairer`, or else with one fitted on itself."""

    repairer: Repairer | None
    options: Options
    reading: Options
    video: Path | None
    individuals: int | None = None

    @classmethod
    def of(
        cls,
        plan: Plan,
        examples: list[Path] | None,
        from_track: bool,
        model: Path | None,
        options: Options,
        reading: Options,
        video: Path | None,
    ) -> Examiner:
        """Learn from the one source that the user chose."""
        from posekin.formats.table import read_each
        from posekin.models import load
        from posekin.repair.repairer import Repairer

        check_video(video, plan)
        if sum(map(bool, (examples, from_track, model))) > 1:
            raise InputError("Give only one of --examples, --from-track and --model.")
        if from_track or (plan.is_single and examples == [plan.jobs[0].source]):
            return cls(None, options, reading, video)
        if examples:
            # The other options describe the input: its rate, its names, the part of it to use.
            general = {
                key: reading[key] for key in ("layout", "negative_missing") if key in reading
            }
            repairer = Repairer(**options).fit(read_each(examples, **general))
        elif model:
            loaded = load(model)
            repairer = getattr(loaded, "repairer_", loaded)
            if not isinstance(repairer, Repairer):
                raise InputError(
                    f"{model} holds a {type(loaded).__name__}, which cannot repair. Use --examples."
                )
            vars(repairer).update(options)
        else:
            repairer = Repairer.human(**options)
        return cls(repairer, options, reading, video)

    def examine(self, job: batching.Job, *, proposed: bool = False) -> Repair:
        """Also writes the job's report, if it has one."""
        from posekin.formats.table import read
        from posekin.repair.fragments import join_tracks
        from posekin.repair.repairer import Repairer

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


def example_files(examples: list[Path] | None) -> list[Path]:
    """The recordings under the paths given as examples, which are never overwritten."""
    from posekin.formats.detect import recordings

    return [file for path in examples or () for file in recordings(path)]


def names_in(lists: list[str] | None) -> tuple[str, ...]:
    """The names in an option that may be repeated, and separated by commas."""
    return tuple(name.strip() for each in lists or () for name in each.split(",") if name.strip())


def tally(found: Repair, verb: str) -> list[str]:
    """How many points were changed and why, and how many more are doubted."""
    from posekin.wording import counted

    total = counted(found.doubtful.size, "point")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in found.changes.counts().items())
    lines = [f"{verb} {len(found.changes):,} of {total}: {reasons}."] if reasons else []
    if left := int(found.unmended.sum()):
        lines.append(f"Probably wrong, but beyond repair: {counted(left, 'point')} (see --blank).")
    return lines or [f"Found no faults in {total}."]


def places(poses: Poses) -> dict[str, Any]:
    """The columns (n,) by which a person finds each row."""
    import numpy as np

    columns = {"frame": np.arange(len(poses)) if poses.frame is None else poses.frame}
    for name in ("individual", "image"):
        if (values := getattr(poses, name)) is not None:
            columns[name] = values
    if poses.frame is not None and poses.individual is None and poses.clip is not None:
        columns |= {"clip": poses.clip} if (poses.clip != poses.clip[0]).any() else {}
    return columns


def write_table(path: Path, columns: dict[str, Any]) -> None:
    """A CSV file of equally long arrays. A missing number is an empty cell."""
    from posekin.formats.tables.cells import as_cells

    def cells(values: Any) -> list[str]:
        if values.dtype.kind != "f":
            return as_cells(values)
        return [f"{value:.9g}" if value == value else "" for value in values.tolist()]

    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(columns) + "\n")
        for start in range(0, len(columns["frame"]), 50_000):
            some = (cells(values[start : start + 50_000]) for values in columns.values())
            file.writelines(",".join(row) + "\n" for row in zip(*some, strict=True))


def _repair_one(examiner: Examiner, writing: Options, job: batching.Job) -> batching.Summary:
    import numpy as np

    from posekin.formats.table import write
    from posekin.repair.changes import REASONS

    assert job.output is not None
    found = examiner.examine(job)
    poses, changes = found.poses, found.changes
    written = write(poses, job.output, **writing)
    columns = {name: values[changes.row] for name, values in places(poses).items()}
    columns["keypoint"] = np.array(poses.keypoints)[changes.keypoint]
    columns["reason"] = np.array(REASONS)[changes.reason]
    # Columns named old_x and old_y would make this list read as a file of poses.
    for age, points in ("old", changes.old), ("new", changes.new):
        columns |= {
            f"{age}_{axis}_value": values for axis, values in zip("xyz", points.T, strict=False)
        }
    beside = job.output.with_name(f"{job.output.name.removesuffix('.csv')}.changes.csv")
    write_table(job.extras.get("list of changes", beside), columns)
    smoothed = ["Smoothed the jitter too; those small moves are not listed."] * examiner.options[
        "smooth"
    ]
    return batching.Summary([*tally(found, "Repaired"), *smoothed, *poses.notes, *written.notes])
