"""A video file's frames and their true times, through PyAV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from posekin.errors import InputError
from posekin.progress import tracked
from posekin.threads import ahead, n_threads

Result = TypeVar("Result")

_FRAMES_AHEAD = 4  # 100 MB at 4K
_MOST_THREADS = 4  # each holds frames of its own
_LEAST_SHARE = 0.9  # of the stated length; sound often outlasts the picture a little


class Video:
    """A video file, turned upright as its metadata asks. `each` adds the frames' times.

    It has the attributes and methods of `Pictures`.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, (path,)
        self.notes: tuple[str, ...] = ()
        with self._opened() as stream:
            self._fps = float(stream.guessed_rate or stream.average_rate or 0) or None
            whole = stream.container.duration if len(stream.container.streams) == 1 else None
            own = stream.duration and stream.duration * stream.time_base
            self._stated_seconds = float(own or (whole or 0) / 1e6)
            stamps = [p.pts or 0 for p in _packets(stream) if p is not None and not p.is_discard]
            if not stamps:
                raise self._unreadable()
            self._length, steps = len(stamps), np.diff(sorted(stamps)) * float(stream.time_base)
        if len(steps) and steps.min() > 0:
            # A header's rate may be only a clock's. Milliseconds blur single steps, but not many.
            usual = steps[steps < 1.25 * np.sort(steps)[(len(steps) - 1) // 2]].mean()
            if not np.isclose(usual * (self._fps or 0), 1, rtol=0.05):
                self._fps = float(1 / usual)
        self.labels: dict[str, Any] = {"fps": self._fps}

    def __len__(self) -> int:
        return self._length

    def pick(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        """The frames with these rising numbers, as far as the video goes."""
        with self._opened() as stream:
            frames, passed = self._decoded(stream), 0
            for number in numbers:
                while passed <= number:  # seeking is inexact in many formats
                    found, passed = next(frames, None), passed + 1
                if found is None:
                    return
                yield _shown(*found)

    def each(
        self, work: Callable[[int, np.ndarray], Result], doing: str, *, in_order: bool = True
    ) -> list[Result]:
        """`work(number, frame)` for every frame, always in order, while the next are decoded."""
        results: list[Result] = []
        stamps = []
        with self._opened() as stream:
            frames = ((frame.time, _shown(frame, graph)) for frame, graph in self._decoded(stream))
            with closing(ahead(frames, _FRAMES_AHEAD)) as coming:
                for stamp, frame in tracked(coming, doing, len(self)):
                    stamps.append(stamp)
                    results.append(work(len(results), frame))
        times = np.array(stamps, float) - (stamps[0] or 0)
        is_timed = bool((np.diff(times) > 0).all() and np.isfinite(times[0]))
        if is_timed and np.isclose(self.labels["fps"] or 0, self._fps or 0, rtol=1e-3):
            self.labels["time"] = times
        if len(results) < _LEAST_SHARE * len(self):
            self.notes = (f"Only {len(results)} of the {len(self)} frames of {self.path} decode.",)
        elif is_timed and times[-1] + 0.5 < _LEAST_SHARE * self._stated_seconds:
            stated = self._stated_seconds
            self.notes = (f"{self.path} ends after {times[-1]:.1f} of its {stated:.1f} seconds.",)
        return results

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError as error:
            raise InputError(
                "Reading video needs PyAV: pip install 'posekin[video]', or 'posekin[vision]' if "
                "no detector is needed."
            ) from error
        try:
            with av.open(self.path) as container:  # a `Path` is never taken for a network address
                stream = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise self._unreadable()
                yield stream
        except PermissionError:
            raise
        except av.FFmpegError as error:
            raise self._unreadable() from error

    def _decoded(self, stream: Any) -> Iterator[tuple[Any, Any]]:
        """The frames, without any that are damaged, each with its `_display`."""
        import av

        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", min(n_threads(), _MOST_THREADS)
        graph = None
        for packet in _packets(stream):
            with suppress(av.InvalidDataError):
                for frame in stream.decode(packet):
                    graph = graph or _display(stream, frame)  # only a frame tells the rotation
                    yield frame, graph
        if graph is None:
            raise self._unreadable()

    def _unreadable(self) -> InputError:
        return InputError(f"{self.path} is damaged, or is not a video. Convert it to H.264.")


def _packets(stream: Any) -> Iterator[Any]:
    """The packets up to the end, or to where a file was cut off, and then None."""
    import av

    with suppress(av.InvalidDataError):
        yield from (packet for packet in stream.container.demux(stream) if packet.size)
    yield None


def _display(stream: Any, frame: Any) -> Any:
    """Filters that make frames what a player shows: RGB, upright, with square pixels."""
    from av.filter import Graph

    graph, width = Graph(), round(frame.width * (stream.sample_aspect_ratio or 1))
    graph.link_nodes(
        graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=frame.time_base),
        graph.add("scale", f"{width}:{frame.height}"),
        *(graph.add("transpose", "cclock") for _ in range(round(frame.rotation / 90) % 4)),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph


def _shown(frame: Any, graph: Any) -> np.ndarray:
    graph.push(frame)
    return np.ascontiguousarray(graph.pull().to_ndarray())
