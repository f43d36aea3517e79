from functools import partial
from importlib import import_module
from pathlib import Path

import pytest
import typer

from posekin.cli import batching


class Lab:
    """A working folder with inputs, and a command that scales the number in each."""

    def __init__(self, log):
        self.chores = import_module("chores")
        self.log = log
        self.seen = 0

    def make(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(str(text))
        return list(files)

    def run(self, inputs, output="out", *, factor=2, offset=0, extras=None, jobs=1, **options):
        """The exit status."""
        plan = batching.plan(
            [Path(path) for path in inputs],
            output and Path(output),
            extras={purpose: Path(path) for purpose, path in (extras or {}).items()},
            protect=[Path("background.png")],
            suffix=lambda source: ".npz",
            find=lambda path: sorted(path.rglob("[!.]*.[cn]*")) if path.is_dir() else [path],
        )
        work = partial(self.chores.scale, self.chores.Scaler(factor, self.log), offset=offset)
        try:
            summaries = batching.run(plan, work, jobs=jobs, **options)
        except typer.Exit as stop:
            return stop.exit_code
        return int(any(summary.faulty for summary in summaries))

    def events(self):
        return self.chores.events(self.log)

    def started(self):
        """The names of the inputs that were worked on since the last call."""
        names = [event.split()[1] for _, event in self.events() if event.startswith("started")]
        fresh, self.seen = names[self.seen :], len(names)
        return sorted(fresh)

    def results(self, folder="out"):
        """All that is in the output folder, hidden leftovers included, except the receipts."""
        paths = [path for path in Path(folder).rglob("*") if path.is_file()]
        return {
            path.relative_to(folder).as_posix(): path.read_text()
            for path in paths
            if path.parent.name != ".posekin"
        }


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return Lab(tmp_path / "log")
