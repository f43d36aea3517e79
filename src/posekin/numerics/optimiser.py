"""Adam in the eigenbasis of each weight matrix's gradients (SOAP; Vyas and others, 2024).

Inputs such as neighbouring frames are strongly correlated, and plain Adam needs several times as
many steps to reach the same error.
"""

import numpy as np

from posekin.numerics.layers import ONE, kernel

MOMENTUM, MEMORY = 0.9, 0.99
STEPS_PER_SAMPLE = 4  # of the gradients' covariance
LONGEST_BASIS = 160  # steps


class Optimiser:
    """Updates one weight matrix in place."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)
        self.covariance = np.zeros((len(weights), len(weights)), np.float32)
        self.basis = np.eye(len(weights), dtype=np.float32)
        self.steps, self.next_basis = 0, 1

    def step(self, gradient: np.ndarray, rate: float, decay: float) -> None:
        """Move against `gradient`, and shrink the weights by `rate * decay`."""
        self.steps += 1
        if self.steps % STEPS_PER_SAMPLE == 1:
            self.covariance *= np.float32(0.95)
            self.covariance += gradient @ gradient.T
        if self.steps == self.next_basis:
            self._turn()
        change = self.basis.T @ gradient
        unbiased = np.sqrt(1 - MEMORY**self.steps) / (1 - MOMENTUM**self.steps)
        _adam(change.ravel(), self.mean.ravel(), self.square.ravel(), np.float32(rate * unbiased))
        self.weights *= np.float32(1 - rate * decay)
        self.weights -= self.basis @ change

    def _turn(self) -> None:
        basis = np.ascontiguousarray(np.linalg.eigh(self.covariance)[1])
        turn = basis.T @ self.basis
        self.mean, self.square, self.basis = turn @ self.mean, turn**2 @ self.square, basis
        self.next_basis += min(4 + self.steps // 2, LONGEST_BASIS)


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, rate: np.float32) -> None:
    """Update the moments, and turn `gradient` into the step."""
    for i in range(len(gradient)):
        g = gradient[i]
        mean[i] += (ONE - np.float32(MOMENTUM)) * (g - mean[i])
        square[i] += (ONE - np.float32(MEMORY)) * (g * g + np.float32(1e-20) - square[i])
        gradient[i] = rate * mean[i] / np.sqrt(square[i])
