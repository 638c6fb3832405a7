"""`kiln run --check-nan`."""

import numpy as np
import pytest
from conftest import Shell

WALK = """dim T
export fn walk(xs: f64[T], rate: f64) -> (cost, slope) {
  level = 1.0
  for x in xs {
    level = 0.5 * level + 0.1
    level += sqrt(rate * x) ** 3
  }
  cost = level * level
  return cost, grad(cost, rate)
}
"""


def plant(shell: Shell, value: float) -> None:
    xs = np.ones(1000)
    xs[[731, 900] if value != 0 else [100, 731]] = value
    np.save(shell.folder / "xs.npy", xs)
    shell.write("walk.kiln", WALK)


@pytest.mark.parametrize("options", ["", "-O0", "--memory-budget 1KiB"])
def test_a_nan_in_the_gradient_of_step_731_is_named(shell: Shell, options: str) -> None:
    plant(shell, 0)  # The slope of the root is then 0 / 0, and the gradient runs backwards.
    error = shell.error(f"kiln run walk.kiln xs=xs.npy rate=0.5 --check-nan {options}")
    assert error.startswith(
        "walk.kiln:6: error: a NaN appears in the gradient of this, at step 731 of the loop"
    )
    assert "|              ^~~~~~~~~~~~~~\n" in error


def test_a_nan_in_a_value_is_named_at_its_first_step(shell: Shell) -> None:
    plant(shell, -1)
    error = shell.error("kiln run walk.kiln xs=xs.npy rate=0.5 --check-nan")
    assert error.startswith(
        "walk.kiln:6: error: a NaN appears in this value, at step 731 of the loop on line 4"
    )


def test_a_nan_that_was_passed_in_is_traced_to_its_element(shell: Shell) -> None:
    plant(shell, np.nan)
    error = shell.error("kiln run walk.kiln xs=xs.npy rate=0.5 --check-nan")
    assert "step 731" in error and "note: the argument `xs[731]` is a NaN" in error
    shell.write("m.kiln", "export fn f(x: f32[2, 2]) -> (y) { return x.T }")
    error = shell.error("kiln run m.kiln 'x=[[1, nan], [2, 3]]' --check-nan")
    assert "the result `y[1, 0]`" in error and "the argument `x[0, 1]`" in error


def test_a_clean_call_gives_the_same_bits(shell: Shell) -> None:
    np.save(shell.folder / "xs.npy", np.random.default_rng(0).normal(size=(20, 3, 16)))
    call = "kiln run rnn.kiln xs=xs.npy -D H=8 --save-weights"
    assert shell.out(f"{call} a.safetensors") == shell.out(f"{call} b.safetensors --check-nan")
    shell.run("cmp a.safetensors b.safetensors")


def test_what_is_written_or_discarded_on_purpose_is_no_fault(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """dim N
        export fn f(x: f64[N], gaps: f64[N], mask: f64[N]) -> (best, cost, slope, masked) {
          best = -inf
          seen = 0.0
          for v, gap, l in x, gaps, log(x) {
            best = maximum(best, v)
            root = sqrt(v)
            if v > 0 { seen += root }
            seen += where(isnan(gap), 0, (gap - v) ** 2) + where(v > 0, l, 0)
          }
          scores = where(x > 0, 2 * sqrt(x), -inf) + mask
          cost = sum(where(x > 0, x * log(x), 0)) + sum(softmax(scores) * arange(N)) + logsumexp(scores)
          cost += where(all(x > 0), sum(log(x)), 0) + sum(where(isfinite(1 / x), 1 / x, 0))
          return best + seen, cost, grad(cost, x), scores
        }""",
    )
    call = "kiln run m.kiln 'x=[-4, 0, 9, 2, 3]' 'gaps=[1, nan, 2, nan, 3]' 'mask=[0, 0, 0, -inf, 0]'"
    assert "nan" not in shell.out(call + " --check-nan")


def test_the_selected_side_of_a_where_is_blamed_on_its_own_line(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """export fn f(x: f32[3]) -> (y) {
          a = sqrt(x)
          b = log(x + 1)
          return where(x > 0, a, b)
        }""",
    )
    assert shell.error("kiln run m.kiln 'x=[1, -0.5, -2]' --check-nan").startswith("m.kiln:3: error: a NaN")


def test_an_overflow_is_a_fault_unless_it_is_allowed(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """export fn f(x: f32) -> (y) {
          for i in range(3) {
            for j in range(50) {
              x *= 2
            }
          }
          return 1 / x
        }""",
    )
    error = shell.error("kiln run m.kiln x=1 --check-nan")
    assert (
        "m.kiln:4: error: an infinity appears in this value, at step 27 of the loop on line 3, in step 2"
        in error
    )
    assert shell.out("kiln run m.kiln x=1 --check-nan --allow-inf") == "y: f32 = 0\n"


def test_a_routine_is_checked_and_a_failed_call_saves_nothing(shell: Shell) -> None:
    shell.write("m.kiln", "export fn f(a: f64[2, 2]) -> (y) {\n  l = cholesky(a)\n  return l @ l.T\n}")
    report = shell.json("kiln run m.kiln 'a=[[1, 2], [2, 1]]' --check-nan -o y.npz", 1)
    assert report["error"].startswith("m.kiln:2: ") and not (shell.folder / "y.npz").exists()
    assert "needs its source" in shell.error(
        "kiln build m.kiln; kiln run libm.so 'a=[[1,0],[0,1]]' --check-nan", 2
    )


def test_the_solvers_make_no_nan_or_infinity_of_their_own(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """import "std/linear.kiln"
        import "std/ode.kiln" as ode
        export fn f(k: f64) -> (y) {
          fn slope(t, y) { return -k * y }
          fn apply(v) { return k * v }
          return ode.solve(slope, gmres(apply, [1, 0]), [0, 1])[1, 0]
        }""",
    )
    assert abs(shell.json("kiln run m.kiln k=1 --check-nan")["results"]["y"] - 0.367879) < 1e-5
