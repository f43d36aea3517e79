"""Stand-ins for a command's work, in a module that worker processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from posekin.batch.job import Summary
from posekin.errors import InputError
from posekin.storage.archive import Saveable


class Scaler(Saveable):
    """A model that leaves a line in `log` whenever a process receives it."""

    def __init__(self, factor, log):
        self.factor, self.log = np.array(float(factor)), str(log)

    def state(self):
        return {"factor": self.factor, "log": self.log}

    @classmethod
    def from_state(cls, state):
        note(state["log"], "received")
        return cls(**state)


def note(log, event):
    with Path(log).open("a") as file:
        file.write(f"{os.getpid()} {event}\n")


def events(log):
    """Each process id and event so far."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [(int(pid), event) for pid, event in (line.split(" ", 1) for line in lines)]


def scale(model, job, *, offset=0):
    """Scale the number that the input starts with. Words after it ask for trouble."""
    number, *wishes = job.source.read_text().split()
    if job.output:
        job.output.write_text("half")
    first_try = f"started {job.source.name}" not in [event for _, event in events(model.log)]
    note(model.log, f"started {job.source.name}")
    if "bad" in wishes:
        raise InputError(f"{job.output} cannot hold it.")
    if "bug" in wishes:
        raise KeyError("oops")
    if "interrupt" in wishes and first_try:
        raise KeyboardInterrupt
    if "crash" in wishes or ("crash-once" in wishes and first_try):
        os.kill(os.getpid(), signal.SIGKILL)
    if "hang-once" in wishes and first_try:
        time.sleep(600)
    result = str(float(number) * model.factor + offset)
    beside = [job.output.with_stem(job.output.stem + wish) for wish in wishes if wish[0] == "_"]
    for path in [*job.targets, *beside]:
        path.write_text(result)
    return Summary([f"Got {result}.", "Assumed nothing."], faulty="faulty" in wishes)
