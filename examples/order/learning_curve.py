"""Figure 4: the table shrinks as examples are added.

python examples/order/learning_curve.py SHARED curve.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawings import draw, letter

from posekin import OrderConstraints

shared, picture = sys.argv[1:]
usual = letter(shared, "Greek", 4, n_points=30)[:9]
rng = np.random.default_rng(0)
# As in the paper, the last three are strongly perturbed, and the very last is mirrored.
shaken = usual[:2] + rng.normal(0, [[[0.2]], [[0.4]]], usual[:2].shape)
shapes = [*usual, *shaken, usual[0] * [-1, 1]]

prior = OrderConstraints.paper()
sizes = [len(prior.partial_fit(shape).table_) for shape in shapes]
print("Rows after each example:", *sizes)

numbers = list(range(1, len(shapes) + 1))
figure, axes = plt.subplot_mosaic(
    [numbers, ["curve"] * len(shapes)], height_ratios=[1, 3], figsize=(10, 4.5), layout="tight"
)
for number, shape in zip(numbers, shapes, strict=True):
    draw(axes[number], shape, str(number), markersize=2)
axes["curve"].plot(numbers, sizes, marker="o", clip_on=False)
axes["curve"].set(xlabel="Examples", ylabel="Rows in the table", xticks=numbers)
axes["curve"].set(xlim=(0.5, len(shapes) + 0.5), ylim=(0, None))
figure.savefig(picture, dpi=120)
