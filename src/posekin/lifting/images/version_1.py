"""The state of an ImageLifter that posekin 0.1 saved, in today's form."""

from dataclasses import replace

from posekin.body.skeleton import Skeleton
from posekin.lifting.images.angles import JointAngles
from posekin.lifting.images.model import ImageModel
from posekin.lifting.images.proposer import ImageProposer
from posekin.lifting.images.settings import Settings
from posekin.poses.poses import Poses
from posekin.storage.fields import State
from posekin.vision.appearance import Appearance


def upgraded(old: State) -> State:
    """It has no skeleton, so one is measured on the experts' examples, and no fingerprints."""
    subject, size, like = old["subject"], old["subject"]["size"], Poses(**old["subject"]["like"])
    angles = JointAngles.from_state(subject["code"]) if "tree" in subject["code"] else None
    angles = angles and replace(angles, lengths=angles.lengths / size)
    parts = Appearance.from_state(old["appearance"]), ImageProposer.from_state(old["model"])
    model = ImageModel(*parts, None, angles, None, size, old["profile"] / size, Settings())
    if like.n_dims == 3:
        poses = model.examples(slice(0, None, 1 + len(model.proposer.engine) // 5000))
        model = replace(model, skeleton=Skeleton.of(like.replace(positions=poses)))
    return old | {
        "model": model.state() | {"figure": subject["figure"]},
        "like": subject["like"] | {"rig": subject["rig"]},
        "rendered": subject["figure"] is not None,
        "seen": None,
    }
