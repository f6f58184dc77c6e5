"""Weighted logistic regression on a handful of columns."""

import numpy as np


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def fit_logistic(
    columns: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, ridge: float
) -> np.ndarray:
    """Return one coefficient a column and then the intercept, by Newton's method.

    `columns` is (rows, k), and `targets` lie in [0, 1]. The `ridge` acts on the standardised
    columns, in units of the `weights`, and keeps the fit finite when the classes are separable.
    """
    mean = columns.mean(axis=0, dtype=np.float64)
    spread = columns.std(axis=0, dtype=np.float64) + 1e-9
    design = np.column_stack([(columns - mean) / spread, np.ones(len(columns))])
    fit = np.zeros(design.shape[1])
    for _ in range(100):
        chance = sigmoid(design @ fit)
        gradient = design.T @ (weights * (chance - targets)) + ridge * fit
        curvature = (design.T * (weights * chance * (1 - chance))) @ design
        step = np.linalg.solve(curvature + ridge * np.eye(len(fit)), gradient)
        # Short steps keep Newton's method from overshooting where the curvature vanishes.
        fit -= step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    slopes = fit[:-1] / spread
    return np.append(slopes, fit[-1] - slopes @ mean)
