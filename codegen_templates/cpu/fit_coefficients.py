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
MOST_TERMS = 32
TOLERANCE_ULPS = 0.2
ERFC_CENTRE = 2
BESSEL_TAIL_FROM = 8
STIRLING_FROM = 7.25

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


def odd_fit(name: str, function: Function, spelling: str, largest: float) -> Fit:
    return Fit(
        name,
        f"{spelling}(x) = x + x^3 P(x^2), for |x| <= {largest}",
        0,
        largest**2,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z,
    )


def relative_fit(name: str, comment: str, radius: float, target: Function) -> Fit:
    return Fit(name, comment, -radius, radius, target, lambda t: 1 / abs(target(t)))


def asymptotic_fit(name: str, formula: str, target: Function, weight: Function) -> Fit:
    """`target` and `weight` are functions of x, and the polynomial is in 1 / x^2."""
    return Fit(
        name,
        f"{formula}, for x >= {STIRLING_FROM}",
        0,
        STIRLING_FROM**-2,
        lambda z: target(1 / mp.sqrt(z)),
        lambda z: weight(1 / mp.sqrt(z)),
    )


def gamma_fits() -> list[Fit]:
    root = mp.findroot(mp.digamma, 1.5)
    return [
        relative_fit(
            "kLogGamma",
            "lgamma(2 + t) = t P(t + 1 / 4), for -3 / 4 <= t <= 1 / 4",
            0.5,
            lambda u: mp.loggamma(1.75 + u) / (u - 0.25),
        ),
        relative_fit(
            "kDigamma",
            "digamma(x) = (x - root) P(x - 3 / 2) / x, for 1 <= x <= 2",
            0.5,
            lambda t: mp.digamma(1.5 + t) * (1.5 + t) / (1.5 + t - root),
        ),
        asymptotic_fit(
            "kLogGammaTail",
            "lgamma(x) = (x - 1 / 2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
            lambda x: x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2),
            lambda x: 1 / (x * mp.loggamma(x)),
        ),
        asymptotic_fit(
            "kDigammaTail",
            "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2",
            lambda x: x * x * (mp.digamma(x) - mp.log(x) + 0.5 / x),
            lambda x: 1 / (x * x * mp.digamma(x)),
        ),
        asymptotic_fit(
            "kTrigammaTail",
            "trigamma(x) = 1 / x + 1 / (2 x^2) + P(1 / x^2) / x^3",
            lambda x: x**3 * (mp.psi(1, x) - 1 / x - 0.5 / x**2),
            lambda x: 1 / x**2,
        ),
    ]


def bessel_fits(order: int) -> list[Fit]:
    def near(z: mp.mpf) -> mp.mpf:
        return mp.besseli(order, mp.sqrt(z)) / mp.sqrt(z) ** order

    def far(t: mp.mpf) -> mp.mpf:
        x = 2 * BESSEL_TAIL_FROM / (t + 1)
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    series = f"i{order}(x) = {'x ' * order}P(x^2), for |x| <= {BESSEL_TAIL_FROM}"
    tail = f"i{order}e(x) = P({2 * BESSEL_TAIL_FROM} / x - 1) / sqrt(x), for x >= {BESSEL_TAIL_FROM}"
    return [
        Fit(f"kI{order}", series, 0, BESSEL_TAIL_FROM**2, near, lambda z: 1 / near(z)),
        relative_fit(f"kI{order}Tail", tail, 1, far),
    ]


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = ERFC_CENTRE * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + ERFC_CENTRE)


def fits(erf_limit: float, exp_limit: float) -> list[Fit]:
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
            "kLongLog",
            "2 atanh(u / 2) = u + u^3 / 12 + u^5 P(u^2), for |u| <= 0.3432",
            0,
            0.3432**2,
            lambda z: (2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z) - 1 - z / 12) / z**2,
            lambda z: 4 * exp_limit * z**2,  # A power magnifies the error, and has little to spare.
        ),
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
        odd_fit("kArcsin", mp.asin, "arcsin", 0.5),
        odd_fit("kArctan", mp.atan, "arctan", 0.5),
        odd_fit("kSinh", mp.sinh, "sinh", 1),
        *gamma_fits(),
        *bessel_fits(0),
        *bessel_fits(1),
    ]


def solve(fit: Fit, tolerance: float) -> list[float]:
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    weights = [fit.weight(x) for x in nodes]
    wanted = mp.matrix([w * fit.target(x) for w, x in zip(weights, nodes, strict=True)])
    powers = mp.matrix([[w * x**k for k in range(MOST_TERMS)] for w, x in zip(weights, nodes, strict=True)])
    gram, moments = powers.T * powers, powers.T * wanted
    for count in range(2, MOST_TERMS):
        coefficients = mp.lu_solve(gram[:count, :count], moments[:count, 0])
        if mp.norm(powers[:, :count] * coefficients - wanted, mp.inf) < tolerance:
            return [float(c) for c in coefficients]
    raise ValueError(f"no polynomial fits {fit.name}")


def main() -> None:
    print('#pragma once\n\n#include "codegen_templates/common/types.h"\n')
    print("// Written by fit_coefficients.py. Each list starts with the constant term.\n")
    print("namespace kn::math {\nnamespace {\n\ntemplate <class T>\nstruct Coefficients;\n")
    for name, bits, digits, erf_limit, exp_limit in [("f32", 23, 9, 4, 104), ("f64", 52, 17, 6, 746)]:
        print(f"template <>\nstruct Coefficients<{name}> {{")
        for fit in fits(erf_limit, exp_limit):
            values = ", ".join(f"{c:.{digits}g}" for c in solve(fit, TOLERANCE_ULPS * 2.0**-bits))
            print(f"  /// {fit.comment}\n  static constexpr {name} {fit.name}[] = {{{values}}};")
        print("};\n")
    print("}  // namespace\n}  // namespace kn::math")


if __name__ == "__main__":
    main()
