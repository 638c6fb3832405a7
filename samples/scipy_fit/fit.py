"""Fits garch.kiln by maximum likelihood, with SciPy's optimizer."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import kiln

TRUTH = {"omega": 0.05, "alpha": 0.1, "beta": 0.85}

model = kiln.compile(Path(__file__).with_name("garch.kiln"))
returns = model.simulate(list(TRUTH.values()), T=50_000)

# An entry that returns a cost and its gradient is just what `jac=True` asks for.
fit = minimize(model.objective, x0=[0.2, 0.2, 0.5], args=(returns,), jac=True, bounds=[(1e-4, 0.99)] * 3)
errors = np.sqrt(np.diag(np.linalg.inv(model.information(fit.x, returns))))

for (name, truth), estimate, error in zip(TRUTH.items(), fit.x, errors, strict=True):
    print(f"{name:5} = {estimate:.4f} +- {error:.4f}   (truly {truth})")
