"""Urtasun and Darrell's figure 1: python examples/local_gp_figure_1.py [figure.png]

Above, one function under a full GP, ten GPs on fixed clusters, and local GPs centred on each
query. Below, two modes, which a full GP averages and local experts keep apart.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from posekin import LocalGPRegressor

rng = np.random.default_rng(0)
kernel = 1.0 * RBF(1.0) + WhiteKernel(0.01)
queries = np.linspace(-7.5, 7.5, 200)[:, None]
figure = Figure(figsize=(13, 7), layout="constrained")
above, below = figure.subplots(2, 3, sharex=True, sharey="row")


def known_gp(X, y, at):
    """The exact GP with the hyperparameters that made the data."""
    return GaussianProcessRegressor(kernel, optimizer=None).fit(X, y).predict(at, return_std=True)


def band(axes, title, X, y, mean, std):
    axes.fill_between(queries[:, 0], mean - 2 * std, mean + 2 * std, color="pink")
    axes.plot(X, y, "k.", queries, mean, "C3", markersize=3)
    axes.set_title(title)


X = np.sort(rng.uniform(-7.5, 7.5, 100))[:, None]
y = rng.multivariate_normal(np.zeros(100), kernel(X))
full = known_gp(X, y, queries)

clusters = np.arange(100).reshape(10, 10)
owner = np.abs(queries - X[clusters, 0].mean(1)).argmin(1)
offline = np.hstack([known_gp(X[c], y[c], queries[owner == i]) for i, c in enumerate(clusters)])

local = LocalGPRegressor.paper(expert_size=10, n_models=5, neighbourhood="query")
online = local.fit(X, y).predict(queries, return_std=True)

titles = ("Full GP", "Offline: 10 clusters of 10", "Online: each query's 10 neighbours")
for axes, title, (mean, std) in zip(above, titles, (full, offline, online), strict=True):
    band(axes, title, X, y, mean, std)
    apart, jump = np.sqrt(np.mean((mean - full[0]) ** 2)), np.abs(np.diff(mean - full[0])).max()
    print(f"{title}: {apart:.3f} from the full GP's mean, largest jump {jump:.3f}")

X = rng.uniform(-7.5, 7.5, (400, 1))
y = 0.2 * X[:, 0] + 0.1 * np.sin(X[:, 0]) + rng.choice([-2, 2], 400) + rng.normal(0, 0.03, 400)
averaged = GaussianProcessRegressor(kernel).fit(X, y).predict(queries, return_std=True)
band(below[0], "Full GP on two modes", X, y, *averaged)
models = {"Algorithm 1": LocalGPRegressor.paper(10, 10, 5), "The default": LocalGPRegressor()}
for axes, (title, model) in zip(below[1:], models.items(), strict=True):
    mixture = model.fit(X, y).predict_mixture(queries)
    at = queries.repeat(mixture.weights.shape[1], axis=1)
    axes.plot(X, y, "k.", markersize=3)
    axes.scatter(at, mixture.means[:, :, 0], s=40 * mixture.weights, color="C3", zorder=3)
    axes.set_title(f"{title}: each expert, sized by its weight")

figure.savefig(path := sys.argv[1] if len(sys.argv) > 1 else "local-gp.png")
print(f"Wrote {path}")
