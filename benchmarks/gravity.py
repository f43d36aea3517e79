"""Measure the vertical that `lift` finds in a real recording from a calibrated camera.

python benchmarks/gravity.py ../shared
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from posekin import Lifter, read

if __name__ == "__main__":
    samples = Path(sys.argv[1]) / "samples"
    camera = tomllib.loads((samples / "video/Calib_qualisys.toml").read_text())["cam_01"]
    truth = Rotation.from_rotvec(camera["rotation"]).apply([0, 0, 1])
    folder = samples / "openpose/body25b_balancing_cam01"
    poses = read(folder, layout="body25b", fps=60, image_size="1080x1920")
    print(f"| The camera is tilted by {np.degrees(np.arccos(-truth[1])):.1f}° | Error |\n|---|---|")
    for label, focal in (("Defaults", None), ("With its focal length", camera["matrix"][0][0])):
        lifted = Lifter.human().lift(poses, focal_length=focal)
        found = lifted.vertical[lifted.individual == "person1"][0]
        print(f"| {label} | {np.degrees(np.arccos(found @ truth)):.1f}° |")
