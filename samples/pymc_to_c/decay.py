"""Samples a PyMC model of a decaying signal, then writes it out as decay.kiln for main.c."""

import numpy as np
import pymc as pm

import kiln.pymc

TRUTH = {"amplitude": 5.0, "rate": 0.7, "noise": 0.2}

times = np.linspace(0, 6, 400)
signal = TRUTH["amplitude"] * np.exp(-TRUTH["rate"] * times)
readings = np.random.default_rng(0).normal(signal, TRUTH["noise"])

with pm.Model() as model:
    amplitude = pm.HalfNormal("amplitude", 10)
    rate = pm.HalfNormal("rate", 2)
    noise = pm.HalfNormal("noise", 1)
    pm.Deterministic("half_life", np.log(2) / rate)
    pm.Normal("readings", amplitude * pm.math.exp(-rate * times), noise, observed=readings)

trace = kiln.pymc.sample(model=model, chains=4, random_seed=1)
for name, draws in trace.posterior.items():
    print(f"{name:9} {float(draws.mean()):6.3f} ± {float(draws.std()):.3f}")

kiln.pymc.write(model, "decay.kiln")
