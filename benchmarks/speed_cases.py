"""What speed.py times. A case takes `Inputs`, prepares, and returns a call or a command line."""

import io
from dataclasses import dataclass
from functools import partial

import numpy as np

import posekin

SHAPES = {
    "17": {},
    "4": {"keypoints": 4},
    "133": {"keypoints": 133},
    "crowd": {"individuals": 20},
    "short": {"short": True},
}
ALL, WIDTHS, USUAL = tuple(SHAPES), ("17", "133"), ("17",)
EXAMPLES = 20_000  # that a model is fitted on, when only its use is timed
N_FILES = 20

CASES = {}


@dataclass(frozen=True)
class Case:
    """`share` shrinks the large input where each row is a picture, a file or a search."""

    prepare: object
    shapes: tuple = USUAL
    share: float = 1.0
    smallest: int = 100


def case(name, prepare, *shapes, **options):
    CASES[name] = Case(prepare, *shapes, **options)


def fitted(inputs, name, fit, n=EXAMPLES):
    """The file of a model, which `fit` makes from examples with the same keypoints."""
    examples = inputs.sized(n)
    return examples.kept(f"{name}.posekin", lambda path: fit(examples).save(path))


def method(model, name, *arguments):
    """A case that calls a method of a model's file. The arguments are functions of the inputs."""
    return lambda i: partial(getattr(posekin.load(model(i)), name), *(f(i) for f in arguments))


def flat(inputs):
    return inputs.flat()


def solid(inputs):
    return inputs.solid()


# Files

FORMATS = {"npz": "npz", "csv": "csv", "dlc-csv": "csv", "dlc-h5": "h5", "sleap": "slp",
           "sleap-analysis": "h5", "coco": "json", "openpose": "", "trc": "trc", "c3d": "c3d",
           "bvh": "bvh"}  # fmt: skip
ONE_BODY = ("trc", "c3d", "bvh")


def writing(format, inputs, path=None):
    poses = inputs.solid() if format in ONE_BODY else inputs.flat()
    path = path or inputs.out(f"{format}.{FORMATS[format]}".rstrip("."))
    return partial(posekin.write, poses, path, format=format)


def file_in(format, inputs):
    name = f"{format}.{FORMATS[format]}".rstrip(".")
    return inputs.kept(name, lambda path: writing(format, inputs, path)())


def reading(format, inputs):
    options = {"layout": "body25"} if format == "openpose" else {}
    return partial(posekin.read, file_in(format, inputs), **options)


for format in FORMATS:
    shapes = USUAL if format == "openpose" else WIDTHS + ("crowd",) * (format not in ONE_BODY)
    share = 0.1 if format == "openpose" else 1
    case(f"write {format}", partial(writing, format), shapes, share=share)
    case(f"read {format}", partial(reading, format), shapes, share=share)


# Poses


def plotting(inputs):
    from matplotlib.figure import Figure

    poses = inputs.flat()
    return lambda: poses.plot(ax=Figure().add_subplot()).figure.savefig(io.BytesIO())


case("Poses", lambda i: partial(posekin.Poses, (p := i.flat()).positions, p.keypoints), WIDTHS)
case("Poses.tracks", lambda i: i.flat().tracks, ("17", "crowd", "short"))
case("Poses.usable", lambda i: i.flat().usable, WIDTHS)
case("Poses.select", lambda i: partial(i.flat().select, [3, 1, 2]))
case("Poses.plot", plotting, ("17", "crowd", "short"))
case("Poses in a notebook", lambda i: i.flat()._repr_html_, ("17", "crowd", "short"))


# LocalGPRegressor


def regressor(inputs):
    return fitted(inputs, "gp", lambda i: posekin.LocalGPRegressor().fit(*i.table()))


def own_regressor(inputs):
    return fitted(inputs, "gp", lambda i: posekin.LocalGPRegressor().fit(*i.table()), inputs.n)


def queries(inputs):
    return next(inputs.table())


def answers(inputs):
    return list(inputs.table())[1]


def of_mixture(name, inputs):
    mixture = posekin.load(regressor(inputs)).predict_mixture(queries(inputs))
    return partial(getattr(mixture, name), *[answers(inputs)] * name.endswith("log_prob"))


GP = "LocalGPRegressor"
case(f"{GP}.fit", lambda i: partial(posekin.LocalGPRegressor().fit, *i.table()), WIDTHS)
case(f"{GP}.paper.fit", lambda i: partial(posekin.LocalGPRegressor.paper().fit, *i.table()))
case(f"{GP}.partial_fit", method(regressor, "partial_fit", queries, answers))
case(f"{GP}.predict", method(regressor, "predict", queries), ("17", "4", "133"))
for name in ("predict_mixture", "trust", "is_outlier", "where_to_add"):
    case(f"{GP}.{name}", method(regressor, name, queries))
case(f"{GP}.variance_bound", method(regressor, "variance_bound", queries), share=0.001)
case(
    f"{GP}.expert_size_for",
    method(regressor, "expert_size_for", queries, lambda i: 0.1),
    share=0,
    smallest=2,
)
case(f"{GP}.prune", method(own_regressor, "prune", lambda i: 0.5))
case(f"{GP}.save", method(own_regressor, "save", lambda i: i.out("gp.posekin")))
case("load", lambda i: partial(posekin.load, own_regressor(i)))
for name in ("mean", "variance", "mode", "least_variance", "log_prob", "marginal_log_prob",
             "interval", "sample"):  # fmt: skip
    case(f"Mixture.{name}", partial(of_mixture, name))


# OrderConstraints


def shapes(inputs):
    return inputs.flat().positions


def sound_shapes(inputs):
    return inputs.solid().positions[..., :2]


def constraints(inputs):
    return fitted(inputs, "order", lambda i: posekin.OrderConstraints().fit(sound_shapes(i)))


case("OrderConstraints.fit", lambda i: partial(posekin.OrderConstraints().fit, sound_shapes(i)),
     WIDTHS)  # fmt: skip
case("OrderConstraints.partial_fit", method(constraints, "partial_fit", sound_shapes))
for name in ("violations", "scores", "blame"):
    case(f"OrderConstraints.{name}", method(constraints, name, shapes), WIDTHS)
case("OrderConstraints.transform", method(constraints, "transform", shapes), WIDTHS, share=0.02)


# Repairer and Lifter


def lifter(inputs):
    return fitted(inputs, "lifter", lambda i: posekin.Lifter(effort=0.1).fit(i.solid()))


def lifting(inputs):
    """Four keypoints are too few for the built-in human, so they get a model of their own."""
    model = posekin.load(lifter(inputs)) if inputs.keypoints == 4 else posekin.Lifter.human()
    return partial(model.lift, inputs.flat())


def streaming(inputs):
    poses = inputs.flat()
    stream = posekin.Lifter.human().stream(poses.keypoints, image_size=poses.image_size)
    return lambda: sum(stream.push(points) is None for points in poses.positions)


case("Repairer.human", lambda i: posekin.Repairer.human, share=0)
case("Repairer.fit", lambda i: partial(posekin.Repairer().fit, i.flat()), WIDTHS)
case("Repairer.repair", lambda i: partial(posekin.Repairer.human().repair, i.flat()), ALL)
case("Repairer.examine, smooth",
     lambda i: partial(posekin.Repairer.human(smooth=True).examine, i.flat()))  # fmt: skip
case("Lifter.human", lambda i: posekin.Lifter.human, share=0)
case("Lifter.fit", lambda i: partial(posekin.Lifter().fit, i.solid()), WIDTHS, smallest=200)
case("Lifter.partial_fit", method(lifter, "partial_fit", solid), smallest=200)
case("Lifter.lift", lifting, ALL)
case("Lifter.lift, own model", method(lifter, "lift", flat), WIDTHS, share=0.02)
case("Lifter.stream", streaming, WIDTHS, share=0.01)
case("Lifter.prune", lambda i: partial(posekin.load(lifter(i)).prune, fraction=0.5), share=0)


# Pictures


def masks(inputs):
    from posekin.body.library import prepare_library
    from posekin.vision.rendering import Rendering

    return Rendering(prepare_library(inputs.solid())).pictures()


def mask_file(inputs):
    return inputs.kept("masks.npz", lambda path: np.savez(path, masks=masks(inputs), fps=30))


def image_lifter(inputs):
    return fitted(inputs, "images", lambda i: posekin.ImageLifter(n_examples=i.n).fit(i.solid()))


case("ImageLifter.fit", lambda i: partial(posekin.ImageLifter().fit, i.solid()), smallest=200)
case("ImageLifter.lift", method(image_lifter, "lift", masks), share=0.02)
case("ImageLifter.prune", lambda i: partial(posekin.load(image_lifter(i)).prune, fraction=0.5),
     share=0)  # fmt: skip


# Commands


def command(name, source, output=None, *options):
    """`posekin NAME SOURCE [-o OUTPUT] OPTIONS`. An option may be a function of the inputs."""

    def line(inputs):
        rest = [option(inputs) if callable(option) else option for option in options]
        return [name, source(inputs), *(["-o", inputs.out(output)] if output else []), *rest]

    return line


def flat_file(inputs):
    return inputs.flat_file()


def solid_file(inputs):
    return inputs.solid_file()


def lifted_file(inputs):
    return inputs.kept(
        "lifted.npz", lambda path: posekin.write(posekin.Lifter.human().lift(inputs.flat()), path)
    )


def rig_file(inputs):
    poses = posekin.Lifter.human().library_[:10]
    return inputs.kept("rig.bvh", lambda path: posekin.write(poses, path))


def fragments_file(inputs):
    """Everybody gets a new name every 90 frames."""

    def make(path):
        poses = inputs.flat()
        names = np.char.add(np.char.add(poses.individual, "_"), (poses.frame // 90).astype(str))
        posekin.write(poses.replace(individual=names), path)

    return inputs.kept("fragments.npz", make)


def many_files(inputs):
    def split(folder):
        poses, size = inputs.flat(), inputs.n // N_FILES
        for i in range(N_FILES):
            posekin.write(poses[i * size : (i + 1) * size], folder / f"{i}.npz")

    return inputs.kept("many", split)


dlc_file = partial(file_in, "dlc-csv")
REPORT = "--report", lambda i: i.out("report.html")
EVENTS = "--events", lambda i: i.out("events.csv")
ANGLES = "--angles", lambda i: i.out("angles.csv")

case("posekin --help", lambda i: ["--help"], share=0)
case("posekin demo", lambda i: ["demo", "-o", i.out("demo")], share=0)
case("posekin info", command("info", flat_file), ALL)
case("posekin convert", command("convert", dlc_file, "a.npz"), WIDTHS)
case("posekin check", command("check", flat_file), ALL)
case("posekin repair", command("repair", flat_file, "a.npz"), ALL)
case("posekin repair, DeepLabCut CSV", command("repair", dlc_file, "a.csv"))
case("posekin repair --report", command("repair", flat_file, "a.npz", *REPORT))
case("posekin repair, 20 files", command("repair", many_files, "many"), smallest=2000)
case("posekin lift", command("lift", flat_file, "a.npz"), (*WIDTHS, "crowd", "short"))
case("posekin lift --no-hypotheses", command("lift", flat_file, "a.npz", "--no-hypotheses"))
case("posekin lift --angles, TRC", command("lift", flat_file, "a.trc", *ANGLES))
case("posekin lift --events", command("lift", flat_file, "a.trc", *EVENTS))
case("posekin lift --rig", command("lift", flat_file, "a.bvh", "--rig", rig_file))
ADAPTING = command("adapt", flat_file, "a.posekin", "--truth", solid_file)
case("posekin adapt", ADAPTING, smallest=1800, share=0.1)
JOINING = command("repair", fragments_file, "a.npz", "--individuals", 20)
case("posekin repair --individuals", JOINING, ("crowd",), smallest=200)
case("posekin lift --report", command("lift", flat_file, "a.npz", *REPORT))
case("posekin lift, 20 files", command("lift", many_files, "many"), smallest=2000)
case(
    "posekin lift, masks", command("lift", mask_file, "a.npz", "--model", image_lifter), share=0.02
)
case("posekin view", command("view", flat_file, "a.html"), ALL)
case("posekin view, lifted", command("view", flat_file, "a.html", lifted_file))
case("posekin train", command("train", solid_file, "a.posekin"), smallest=200)
case("posekin evaluate", lambda i: ["evaluate", "human", i.solid_file()])
case("posekin prune", command("prune", own_regressor, "a.posekin", "--fraction", "0.5"))
case("posekin render", command("render", solid_file, "pictures"), share=0.02)
