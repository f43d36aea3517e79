"""From the paths that a user typed to one job per recording, each with outputs of its own."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from posekin.batch.job import Job
from posekin.batch.ledger import results_in
from posekin.errors import InputError
from posekin.formats.catalogue import FORMATS, format_named
from posekin.formats.detect import own_suffix, recordings
from posekin.formats.output import protect as refuse_overwriting

Find = Callable[[Path], list[Path]]
Suffix = Callable[[Path], str]


@dataclass(frozen=True)
class Plan:
    """The jobs of one command.

    Attributes:
        is_single: Whether there is one job, with the targets that the user named.
        folder: Where the results of several jobs go.
        also_read: Files other than the recordings, such as the model.
        named: The targets whose names the user typed, which may replace any file but an input.
    """

    jobs: list[Job]
    is_single: bool
    folder: Path | None
    also_read: list[Path]
    named: Sequence[Path] = ()

    @property
    def protected(self) -> list[Path]:
        """The files that are never overwritten."""
        return [*(job.source for job in self.jobs), *self.also_read]


def make_plan(
    inputs: Sequence[Path],
    output: Path | None,
    *,
    extras: Mapping[str, Path | None] | None = None,
    protect: Iterable[Path | None] = (),
    format: str | None = None,
    suffix: Suffix = own_suffix,
    find: Find = recordings,
) -> Plan:
    """Find the recordings, name their outputs, and refuse at once what could not be written.

    Args:
        inputs: Files and folders, as typed.
        output: A file for one recording, or a folder. None if only a summary is wanted.
        extras: Other files to write, by purpose. With a folder of results, `angles.csv` becomes
            `NAME.angles.csv` beside each result.
        protect: Other files that are read, such as the model. Changing one makes results stale.
        format: The format that the user asked for, which overrides `suffix`.
        suffix: Gives the suffix of a recording's result in a folder; "" if that is a folder.
        find: Gives the recordings at or under a path.
    """
    wanted = {name: path for name, path in (extras or {}).items() if path is not None}
    sources = _sources(inputs, output, find)
    also_read = [path for path in protect if path is not None]

    def suffix_of(source: Path) -> str:
        if format is not None:
            return format_named(format).suffix
        try:
            return suffix(source)
        except (InputError, OSError):  # its job will say what is wrong with it
            return ".npz"

    is_file = output is not None and _names_a_file(output)
    if len(sources) == 1 and (sources[0] in inputs or is_file or output is None):
        source, named = sources[0], [path for path in (output, *wanted.values()) if path]
        if output and not is_file and (output.is_dir() or not output.suffix):
            ending = suffix_of(source)
            output = output / (_stem(source) + ending) if ending else output
        plan = Plan([Job(source, output, wanted)], True, None, also_read, named)
    elif output is None:
        if wanted:
            raise InputError(
                f"Each of the {len(sources)} recordings gets its own {next(iter(wanted))}. "
                "Give a folder for them with -o."
            )
        plan = Plan([Job(source, None) for source in sources], False, None, also_read)
    elif is_file:
        raise InputError(
            f"There are {len(sources)} recordings, and {output} is one file. "
            "Give -o a folder; --format chooses the format of the results in it."
        )
    else:
        jobs = _jobs_into(output, sources, _root(inputs, sources), suffix_of, wanted)
        plan = Plan(jobs, False, output, also_read)
    _check_targets(plan)
    return plan


def spelling(path: Path | str) -> str:
    """A key that is equal for names that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def check_distinct(outputs: Sequence[Path]) -> None:
    """Refuse outputs that would overwrite each other."""
    if len({spelling(path.resolve()) for path in outputs}) < len(outputs):
        raise InputError("Two of the outputs have the same name. Give each its own.")


def check_suffix(purpose: str, path: Path) -> None:
    """Refuse a name that promises another format. A report is a web page, and the rest are CSV."""
    kind, suffixes = (
        ("a web page", (".html", ".htm")) if purpose == "report" else ("CSV", (".csv",))
    )
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The {purpose} will be {kind}, so end {path} with {suffixes[0]}.")


def _sources(inputs: Sequence[Path], output: Path | None, find: Find) -> list[Path]:
    """Each recording once, without the results of earlier runs that lie among them."""
    found: dict[Path, Path] = {}
    for path in inputs:
        try:
            under = find(path)
        except (InputError, OSError):
            if len(inputs) == 1:
                raise
            under = [path]  # its job fails, and the others carry on
        results = results_in(output, under) - {path} if output else set()
        for source in [source for source in under if source not in results] or under:
            found.setdefault(Path(os.path.realpath(source)), source)
    return list(found.values())


def _names_a_file(output: Path) -> bool:
    suffixes = {entry.suffix for entry in FORMATS.values()} - {""}
    return not output.is_dir() and (output.exists() or output.suffix.lower() in suffixes)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (unlike resolve, it keeps links as typed)


def _stem(source: Path) -> str:
    return _absolute(source).name if source.is_dir() else source.stem


def _root(inputs: Sequence[Path], sources: list[Path]) -> Path | None:
    """The deepest folder that holds all the inputs. None if they are on several drives."""
    folders = [path for path in inputs if path.is_dir()]
    try:
        places = [*map(_absolute, folders), *(_absolute(source).parent for source in sources)]
        return Path(os.path.commonpath(places))
    except ValueError:
        return None


def _jobs_into(
    folder: Path, sources: list[Path], root: Path | None, suffix: Suffix, extras: dict[str, Path]
) -> list[Job]:
    """Keep relative paths. Where `a.csv` and `a.h5` would meet, give `a.csv.npz`, `a.h5.npz`."""
    places = [_absolute(source) for source in sources]
    copies = [folder / place.relative_to(root or place.anchor) for place in places]
    stems = [copy.with_name(_stem(source)) for copy, source in zip(copies, sources, strict=True)]
    sharing = Counter(map(spelling, stems))
    taken: set[str] = set()
    jobs = []
    for source, copy, stem in zip(sources, copies, stems, strict=True):
        ending = suffix(source)
        name = base = copy if sharing[spelling(stem)] > 1 else stem
        for number in range(2, len(sources) + 2):
            output = copy if name == copy and ending == copy.suffix else Path(f"{name}{ending}")
            beside = {purpose: Path(f"{name}.{path.name}") for purpose, path in extras.items()}
            job = Job(source, output, beside)
            if taken.isdisjoint(map(spelling, job.targets)):
                break
            name = Path(f"{base}-{number}")
        taken.update(map(spelling, job.targets))
        jobs.append(job)
    return jobs


def _check_targets(plan: Plan) -> None:
    refuse_overwriting([path for job in plan.jobs for path in job.targets], plan.protected)
    job = plan.jobs[0]
    check_distinct(job.targets)
    for purpose, path in job.extras.items():
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the {purpose} a file name.")
        check_suffix(purpose, path)
