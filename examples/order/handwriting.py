"""Figure 6: restore noisy handwriting from a few other people's drawings.

python examples/order/handwriting.py SHARED handwriting.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from drawings import draw, letter

from posekin import OrderConstraints

LETTERS = [("Latin", 19), ("Latin", 5), ("Greek", 4), ("Greek", 1)]  # s, e, δ, α

shared, picture = sys.argv[1:]
rng = np.random.default_rng(0)
figure, grid = plt.subplots(len(LETTERS), 5, figsize=(11, 2.3 * len(LETTERS)), layout="tight")
for axes, (alphabet, character) in zip(grid, LETTERS, strict=True):
    shapes = letter(shared, alphabet, character, n_points=40)
    examples, truth = np.delete(shapes[:7], 3, axis=0), shapes[3]
    noisy = truth + rng.normal(0, 0.15, truth.shape)
    paper = OrderConstraints.paper().fit(examples)
    strict = OrderConstraints(strict=True).fit(examples)

    for example in examples:
        draw(axes[0], example, f"Examples\n{len(strict.table_):,} rows", marker="")
    results = {
        "Unseen drawing": truth,
        "With noise": noisy,
        "paper()": paper.transform(noisy),
        "strict=True": strict.transform(noisy),
    }
    for ax, (name, shape) in zip(axes[1:], results.items(), strict=True):
        error = np.linalg.norm(shape - truth, axis=1).mean()
        figures = f"{strict.violations(shape)} violations, error {error:.3f}"
        print(f"{alphabet} {character}, {name}: {figures}")
        draw(ax, truth, color="0.85", marker="", linewidth=3)
        draw(ax, shape, f"{name}\n{figures}")
figure.savefig(picture, dpi=110)
