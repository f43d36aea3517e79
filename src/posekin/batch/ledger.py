"""Receipts, kept in an output folder, of which results there are finished and from what.

Each job has its own, so runs on different inputs can share an output folder.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from posekin.batch import fingerprints
from posekin.batch.job import Job
from posekin.errors import InputError
from posekin.storage.ownership import digest, record_of


@dataclass(frozen=True)
class Receipt:
    """What a job made and said. `input`, `work` and the values of `made` are digests."""

    input: str
    made: dict[str, str]  # by name, in the output's own folder
    lines: list[str]
    faulty: bool
    work: str = ""  # of posekin, the model, the options and the files asked for

    @classmethod
    def of(cls, output: Path) -> "Receipt | None":
        """That of the last job to write `output`, unless it is absent or damaged."""
        try:
            receipt = cls(**json.loads(record_of(output, ".json").read_bytes()))
            is_local = all(Path(name).name == name != ".." for name in receipt.made)
            return receipt if is_local else None
        except (OSError, ValueError, TypeError):
            return None

    def is_current(self, job: Job, work: str) -> bool:
        """Whether this `work` made it from the job's input as it is now, and nothing is lost."""
        paths = [job.targets[0].with_name(name) for name in self.made]
        try:
            is_whole = all(path.is_dir() or path.stat().st_size for path in paths)
            return is_whole and (self.work, self.input) == (work, fingerprints.of_input(job.source))
        except (OSError, InputError):
            return False

    def intact(self, output: Path) -> list[Path]:
        """The results that are still as they were made."""
        made = {output.with_name(name): value for name, value in self.made.items()}
        return [path for path in made if path.exists() and digest(path) == made[path]]


def results_in(folder: Path, paths: list[Path]) -> set[Path]:
    """Those of `paths` that earlier runs wrote into `folder`."""
    inside = [path for path in paths if folder.resolve() in path.resolve().parents]
    receipts = [(path, receipt) for path in inside if (receipt := Receipt.of(path))]
    return {path.with_name(name) for path, receipt in receipts for name in receipt.made}
