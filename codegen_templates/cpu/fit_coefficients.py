#!/usr/bin/env python3
"""Prints math_coefficients.h, for clang-format to tidy. Needs mpmath.

Each polynomial is the shortest weighted least-squares fit at Chebyshev nodes, which is close to minimax, that adds
less than a set fraction of a unit in the last place to the function that uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp  # type: ignore

mp.mp.dps = 80
NODES = 120
TOLERANCE_ULPS = 0.2
ERFC_CENTRE = 2

Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    name: str
    comment: str
    low: float
    high: float
    target: Function
    weight: Function  # The relative error of the final result, for a unit of error in the polynomial.


def atanh_fit(name: str, largest: float) -> Fit:
    return Fit(
        name,
        f"2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= {largest}",
        0,
        largest**2,
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
    )


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = ERFC_CENTRE * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + ERFC_CENTRE)


def fits(erf_limit: float) -> list[Fit]:
    quarter_turn = 0.79**2
    return [
        Fit(
            "kExp",
            "exp(r) = 1 + r + r^2 P(r), for |r| <= log(2) / 2",
            -0.3467,
            0.3467,
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: abs(r * r / mp.expm1(r)),
        ),
        atanh_fit("kLog", 0.1716),
        atanh_fit("kSoftplus", 0.3334),
        Fit(
            "kSin",
            "sin(r) = r + r^3 P(r^2), for |r| <= pi / 4",
            0,
            quarter_turn,
            lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
            lambda z: z,
        ),
        Fit(
            "kCos",
            "cos(r) = 1 + r^2 P(r^2), for |r| <= pi / 4",
            0,
            quarter_turn,
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z,
        ),
        Fit(
            "kErf",
            f"log(erfc(x)) = -x - x P(x), for 0 <= x <= {erf_limit}",
            0,
            erf_limit,
            lambda x: -mp.log(mp.erfc(x)) / x - 1,
            lambda x: x * mp.erfc(x) / mp.erf(x),
        ),
        Fit(
            "kErfcx",
            f"erfcx(x) = P((x - {ERFC_CENTRE}) / (x + {ERFC_CENTRE})) / (x + {ERFC_CENTRE}), for x >= 0",
            -1,
            1,
            scaled_erfc,
            lambda t: 1 / scaled_erfc(t),
        ),
    ]


def solve(fit: Fit, tolerance: float) -> list[float]:
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    weights = [fit.weight(x) for x in nodes]
    wanted = mp.matrix([w * fit.target(x) for w, x in zip(weights, nodes, strict=True)])
    for count in range(2, 32):
        powers = mp.matrix([[w * x**k for k in range(count)] for w, x in zip(weights, nodes, strict=True)])
        coefficients = mp.lu_solve(powers.T * powers, powers.T * wanted)
        if mp.norm(powers * coefficients - wanted, mp.inf) < tolerance:
            return [float(c) for c in coefficients]
    raise ValueError(f"no polynomial fits {fit.name}")


def main() -> None:
    print('#pragma once\n\n#include "codegen_templates/common/types.h"\n')
    print("// Written by fit_coefficients.py. Each list starts with the constant term.\n")
    print("namespace kn::math {\nnamespace {\n\ntemplate <class T>\nstruct Coefficients;\n")
    for name, bits, digits, erf_limit in [("f32", 23, 9, 4), ("f64", 52, 17, 6)]:
        print(f"template <>\nstruct Coefficients<{name}> {{")
        for fit in fits(erf_limit):
            values = ", ".join(f"{c:.{digits}g}" for c in solve(fit, TOLERANCE_ULPS * 2.0**-bits))
            print(f"  /// {fit.comment}\n  static constexpr {name} {fit.name}[] = {{{values}}};")
        print("};\n")
    print("}  // namespace\n}  // namespace kn::math")


if __name__ == "__main__":
    main()
