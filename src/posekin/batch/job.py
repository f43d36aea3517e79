"""One recording's work, as a command sees it. Imports no NumPy, so that `--help` stays quick."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from posekin.errors import InputError


@dataclass(frozen=True)
class Job:
    """What to read, and where to write the result and any extras, such as a report."""

    source: Path
    output: Path | None
    extras: Mapping[str, Path] = field(default_factory=dict)

    @property
    def targets(self) -> list[Path]:
        """The output, if there is one, and the extras."""
        return [path for path in (self.output, *self.extras.values()) if path is not None]

    def redirected(self, move: Callable[[Path], Path]) -> "Job":
        """The same job, writing to `move(target)` for each target."""
        extras = {name: move(path) for name, path in self.extras.items()}
        return Job(self.source, self.output and move(self.output), extras)

    def run(self, work: "Work", move: Callable[[Path], Path]) -> "Summary":
        """Do the job `redirected`, but name its own targets in whatever is said."""

        def reworded(text: str) -> str:
            for path in self.targets:
                text = text.replace(str(move(path)), str(path))
            return text

        try:
            summary = work(self.redirected(move))
        except InputError as error:
            raise InputError(reworded(str(error))) from error
        return Summary([reworded(line) for line in summary.lines], bool(summary.faulty))


@dataclass(frozen=True)
class Summary:
    """What to tell the user about a finished job."""

    lines: Sequence[str]
    faulty: bool = False  # whether `check` found faults
    written: Sequence[Path] = ()
    was_skipped: bool = False  # since an earlier run had done it


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result."""

    reason: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        """An error in words for the user."""
        if isinstance(error, OSError) and error.filename:
            return cls(f"{error.filename}: {error.strerror}.")
        if isinstance(error, InputError | OSError):
            return cls(str(error))
        if isinstance(error, MemoryError):
            return cls("There was not enough memory. Try fewer --jobs, or --start and --end.")
        return cls(f"posekin failed ({error!r}). Run this file alone for the details.")


Work = Callable[[Job], Summary]
