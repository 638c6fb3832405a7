"""`kiln run --check-grad`."""

import numpy as np
import pytest
from conftest import Shell


def test_every_param_of_a_training_step_agrees_and_the_step_is_unchanged(shell: Shell) -> None:
    np.save(shell.folder / "xs.npy", np.random.default_rng(0).normal(size=(9, 2, 16)))
    call = "kiln run rnn.kiln xs=xs.npy -D H=8 --save-weights"
    report = shell.json(f"{call} a.safetensors --check-grad")
    checks = {check["variable"]: check for check in report["gradient_checks"]}
    assert set(checks) == {"cell.input.W", "cell.input.b", "cell.recurrent", "readout.W", "readout.b"}
    for check in checks.values():
        assert check["gradient"] != 0 and check["gradient"] == pytest.approx(
            check["finite_difference"], rel=1e-4
        )
    assert report["results"] == shell.json(f"{call} b.safetensors")["results"]
    shell.run("cmp a.safetensors b.safetensors")


def test_a_cut_path_is_found_with_its_element(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """export fn f(x: f32[3], w: f32) -> (dx, dw) {
          cost = w * sum(x * x) + 5 * stop_gradient(x[1])
          dx, dw = grad(cost, x, w)
          return dx, dw
        }""",
    )
    done = shell.run("kiln run m.kiln 'x=[1, 2, 3]' w=2 --check-grad", 1)
    assert (
        "m.kiln:3: error: the gradient by `x` is 8 along element 1, but finite differences give 13"
        in done.stderr
    )
    assert [line.split()[-1] for line in done.stdout.splitlines()[2:]] == ["differs", "agrees"]


def test_one_wrong_element_of_a_large_tensor_is_found(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        "export fn f(dim N) -> (g) { x = linspace(0, 1, N); return grad(sum(sin(x)) + stop_gradient(x[77]), x) }",
    )
    assert "a random direction" in shell.error("kiln run m.kiln N=1000 --check-grad")


def test_derivatives_in_loops_branches_and_other_derivatives_are_checked(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """export fn f(x: f64[2], early: bool) -> (x_out, curve) {
          for i in range(3) {
            y = 2 * x
            dx, dy = grad(sum(cos(x) * y), x, y)
            x -= 0.1 * (dx + dy)
          }
          if early { x = grad(sum(x ** 3), x) }
          return x, hessian(sum(exp(x * x[0])), x)
        }""",
    )
    checks = shell.json("kiln run m.kiln 'x=[0.3, 0.8]' early=false --check-grad")["gradient_checks"]
    assert [(check["source"], check["reached"]) for check in checks] == [
        (f"m.kiln:{line}", line != 7) for line in (4, 4, 7, 8, 8)
    ]


def test_a_gradient_that_is_not_finite_differs_and_none_at_all_is_an_error(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        "export fn f(x: f64) -> (g) { return grad(sqrt(x), x) }\nexport fn h(x: f64) -> (y) { return x }",
    )
    assert shell.json("kiln run m.kiln f x=0 --check-grad", 1)["gradient_checks"][0]["gradient"] == "inf"
    assert "takes no derivative" in shell.error("kiln run m.kiln h x=0 --check-grad", 2)


def test_a_solver_is_checked_as_a_whole_and_a_wrong_rule_is_found(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """import "std/roots.kiln" as roots
        fn cube(x) { return x ** 3 } derivative(y, dx) { return 2 * x * x * dx }
        export fn root(a: f64) -> (slope) {
          fn residual(x) { return x * x - a }
          return grad(roots.newton(residual, 1), a)
        }
        export fn wrong(a: f64) -> (slope) { return grad(cube(a), a) }""",
    )
    [check] = shell.json("kiln run m.kiln root a=4 --check-grad")["gradient_checks"]
    assert check["finite_difference"] == pytest.approx(0.25)
    assert "is 8 along element 0, but finite differences give 12" in shell.error(
        "kiln run m.kiln wrong a=2 --check-grad"
    )
