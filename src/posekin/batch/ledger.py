"""The record, kept in an output folder, of which results there are finished and from what.

Each job has a receipt in the hidden `.posekin` folder, and while it runs a stage beside that. Runs
on different inputs can therefore share an output folder.
"""

import dataclasses
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from posekin.batch import fingerprints
from posekin.batch.job import Job, Summary
from posekin.errors import InputError
from posekin.storage.atomic import staged


@dataclass(frozen=True)
class Receipt:
    """What a job made. `input`, `work` and the values of `made` are digests."""

    input: str
    work: str
    made: dict[str, str]  # by name, in the output's own folder
    lines: list[str]
    faulty: bool

    @property
    def summary(self) -> Summary:
        """What the job said when it ran."""
        return Summary(self.lines, self.faulty)


@dataclass(frozen=True)
class Entry:
    """One job's place in the ledger."""

    job: Job
    place: Path  # the folder that the results go to
    stage: Path
    work: str  # the digest of posekin, the model, the options and the files asked for

    @classmethod
    def of(cls, job: Job, folder: Path, work: str) -> "Entry":
        """The entry of a job whose targets lie side by side under `folder`."""
        first = job.targets[0]
        names = {purpose: path.name for purpose, path in job.extras.items()}
        asked = fingerprints.of_bytes(ascii([work, job.source.name, names]).encode())
        return cls(job, first.parent, _stage_of(first, folder), asked)

    def receipt(self) -> Receipt | None:
        """The last run's receipt, unless it is absent or damaged."""
        return _read(self.stage.with_suffix(".json"))

    def finished(self) -> Receipt | None:
        """The receipt, if its results are intact and this input, work and posekin made them."""
        receipt = self.receipt()
        if receipt is None or receipt.work != self.work:
            return None
        try:
            is_current = receipt.input == fingerprints.of_input(self.job.source)
        except (OSError, InputError):
            return None
        is_whole = all(self._is_intact(*made) for made in receipt.made.items())
        return receipt if is_current and is_whole else None

    def publish(self, receipt: Receipt, made_in: Path, earlier: list[Path]) -> None:
        """Move a job's results into place, and withdraw the `earlier` ones."""
        for place in (self.place / name for name in receipt.made):
            if place.is_dir() and place not in earlier and any(place.iterdir()):
                raise InputError(f"{place} is a folder that is in use. Move it away.")
        self.place.mkdir(parents=True, exist_ok=True)
        for path in earlier:
            shutil.move(path, self.stage / path.name)
        # The receipt goes first: it is believed only once all that it lists is in place.
        with staged(self.stage.with_suffix(".json")) as path:
            path.write_text(json.dumps(dataclasses.asdict(receipt)))
        for name in receipt.made:
            shutil.move(made_in / name, self.place / name)

    def earlier(self) -> list[Path]:
        """The last run's results that nobody has changed since."""
        receipt = self.receipt()
        made = receipt.made if receipt else {}
        return [self.place / name for name in made if self._is_intact(name, made[name])]

    def clear_stage(self) -> None:
        """Remove what attempts at this job have left, a killed run's included."""
        shutil.rmtree(self.stage, ignore_errors=True)

    def _is_intact(self, name: str, digest: str) -> bool:
        path = self.place / name
        return path.exists() and fingerprints.of_contents(path) == digest


def results_in(folder: Path, paths: list[Path]) -> set[Path]:
    """Those of `paths` that earlier runs wrote into `folder`."""
    home = folder.resolve()
    results: set[Path] = set()
    for path in paths:
        if home in path.resolve().parents:
            receipt = _read(_stage_of(path.resolve(), home).with_suffix(".json"))
            results.update(path.parent / name for name in (receipt.made if receipt else ()))
    return results


def _stage_of(target: Path, folder: Path) -> Path:
    name = os.fsencode(target.relative_to(folder).as_posix())
    return folder / ".posekin" / fingerprints.of_bytes(name)[:20]


def _read(path: Path) -> Receipt | None:
    try:
        receipt = Receipt(**json.loads(path.read_bytes()))
        return receipt if all(Path(name).name == name != ".." for name in receipt.made) else None
    except (OSError, ValueError, TypeError):
        return None
