"""The gradient of the HBV bucket model's fit to the daily flow of many catchments."""

import numpy as np
from numpy.random import Generator

from workloads import Arrays, Tensor, Workload
from workloads.common.jax_loops import recomputed
from workloads.common.libraries import jax, jnp, lax

DAYS, WARMUP = 1825, 365
SNOW_RANGES = (-1, 1), (2, 5), (0.02, 0.08), (0.05, 0.15)
SOIL_RANGES = (150, 400), (1.5, 4), (0.5, 0.9)
RESERVOIR_RANGES = (0.5, 3), (5, 40), (0.1, 0.4), (0.03, 0.2), (0.005, 0.05)


def make_inputs(rng: Generator, catchments: int) -> Arrays:
    shape, season = (DAYS, catchments), -np.cos(2 * np.pi * np.arange(DAYS) / 365)[:, None]
    ranges = *SNOW_RANGES, *SOIL_RANGES, *RESERVOIR_RANGES
    return {
        "precipitation": rng.gamma(0.8, 9, shape) * (rng.random(shape) < 0.4),
        "temperature": rng.normal(7 + 12 * season, 4, shape),
        "demand": (2 + 1.7 * season) * rng.uniform(0.7, 1.2, shape),
        "gauged": rng.gamma(1.5, 1, shape),
        "theta": np.stack([rng.uniform(low, high, catchments) for low, high in ranges]),
    }


def with_jax(
    precipitation: Tensor, temperature: Tensor, demand: Tensor, gauged: Tensor, theta: Tensor
) -> Tensor:
    freezing, melt_rate, refreeze_rate, holding, capacity, beta, wilting, *reservoirs = theta
    percolation, threshold, k0, k1, k2 = reservoirs
    freeze_rate, per_capacity, per_wilting = refreeze_rate * melt_rate, 1 / capacity, 1 / (wilting * capacity)

    def day(state: tuple[Tensor, ...], weather: tuple[Tensor, ...]) -> tuple[tuple[Tensor, ...], Tensor]:
        (snow, liquid, soil, upper, lower), (p, temp, pet) = state, weather
        rain = jnp.where(temp >= freezing, p, 0)
        snow += p - rain
        melt = jnp.minimum(melt_rate * jax.nn.relu(temp - freezing), snow)
        refrozen = jnp.minimum(freeze_rate * jax.nn.relu(freezing - temp), liquid)
        snow, liquid = snow + (refrozen - melt), liquid + (melt - refrozen)
        released = jax.nn.relu(liquid - holding * snow)

        recharge = (rain + released) * jnp.exp(beta * jnp.log(soil * per_capacity))
        soil += rain + released - recharge
        excess = jax.nn.relu(soil - capacity)
        soil -= excess
        soil -= pet * jnp.minimum(soil * per_wilting, 1)

        upper += recharge + excess
        down = jnp.minimum(upper, percolation)
        upper -= down
        quick = k0 * jax.nn.relu(upper - threshold)
        inter, base = k1 * (upper - quick), k2 * (lower + down)
        state = snow, liquid - released, soil, upper - (quick + inter), lower + (down - base)
        return state, quick + inter + base

    zero = jnp.zeros_like(capacity)
    start = zero, zero, capacity / 2, zero, zero
    _, flow = lax.scan(recomputed(day), start, (precipitation, temperature, demand))
    return (((flow[WARMUP:] - gauged[WARMUP:]) ** 2).mean(0) / gauged[WARMUP:].var(0)).mean()


WORKLOAD = Workload(
    __file__, size=64, make_inputs=make_inputs, twins={"jax-fused": with_jax}, gradients=("theta",)
)
