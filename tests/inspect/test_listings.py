"""The code, the kernel listing, saved sources and debug information."""

import ctypes
import re
import shutil

import pytest
from conftest import Shell

needs_clang = pytest.mark.skipif(not shutil.which("clang++-19"), reason="generated code is for Clang")

WAVE = """dim N
export fn wave(phase: f64[N]) -> (energy: f64) {
  height = sin(phase) * 3
  return sum(height * height)
}
"""


def test_code_is_formatted_and_speaks_of_the_model(shell: Shell) -> None:
    code = shell.out("kiln inspect rnn.kiln --emit cpp")
    assert "// rnn.kiln:21: miss = readout(h) - next\n" in code
    assert re.search(r"\bd_h\b", code) and "cell_recurrent" in code
    assert max(len(line) for line in code.splitlines() if "//" not in line) <= 100


def test_the_listing_counts_work_and_its_names_select_code(shell: Shell) -> None:
    shell.write("m.kiln", WAVE.replace("sum(height * height)", "height * height").replace("energy: f64", "y"))
    (kernel,) = (
        k
        for k in shell.json("kiln inspect m.kiln --emit kernels N=1000")["kernels"]
        if "sin" in k["operations"]
    )
    assert kernel["operations"] == {"sin": 1, "mul": 2}
    assert {source["source"] for source in kernel["sources"]} == {"m.kiln:3", "m.kiln:4"}
    assert (kernel["flops"], kernel["bytes_formula"]) == (3000, "16 * N") and "f64[N]" in kernel["shapes"]
    assert "3,000 = 3 * N" in shell.out(
        f"kiln inspect m.kiln --emit kernels N=1000 --kernel {kernel['name']}"
    )
    code = shell.out(f"kiln inspect m.kiln --emit cpp --kernel {kernel['name']}")
    assert code.startswith("// m.kiln:4: ") and code.count("KN_KERNEL") == 1
    assert "no kernel `absent`" in shell.error("kiln inspect m.kiln --emit kernels --kernel absent", 2)


def test_a_kernel_that_shares_a_function_shows_that_one(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        "dim N, M\nexport fn f(x: f32[N], y: f32[M]) -> (a, b) { a = exp(x); b = exp(y); return a, b }",
    )
    assert "_a(" in shell.out("kiln inspect m.kiln --emit cpp --kernel b")


def test_passes_are_timed(shell: Shell) -> None:
    report = shell.json("kiln inspect rnn.kiln --list-passes")
    stages = {stage["name"]: stage for stage in report["stages"]}
    assert list(stages) == [name for name in report["passes"] if name in stages] + ["schedule"]
    assert (
        stages["autodiff"]["operations"] > stages["hoist-early"]["operations"]
        and stages["autodiff"]["seconds"] > 0
    )


def test_names_that_cpp_uses_still_compile(shell: Shell) -> None:
    names = [
        "double",
        "frame",
        "load",
        "exp",
        "splat",
        "Vec",
        "NULL",
        "KN_ROLLED",
        "t1",
        "x_1",
        "size",
        "i",
        "floorDiv",
        "symbol",
        "reduceSum",
        "größe",
    ]
    steps = "".join(f"  {b} = {a} * 2 + tanh({a})\n" for a, b in zip(["x", *names], names))
    body = f"{steps}  total = sum({names[-1]})\n  return total, grad(total, x)"
    shell.write('a "b\\.kiln', f"dim N\nexport fn f(x: f64[N]) -> (total, g) {{ # \\\n{body}\n}}")
    shell.run("""kiln build 'a "b\\.kiln' -g -o libm.so""")
    assert shell.json("kiln run libm.so 'x=[0]'")["results"]["g"] == [3 ** len(names)]


@needs_clang
def test_saved_sources_build_the_library_without_kiln(shell: Shell) -> None:
    shell.write("m.kiln", "param scale: f64[2] = [3, 4]\n" + WAVE.replace("* 3", "* scale[1]"))
    shell.run(
        "kiln build m.kiln --save-source saved/here; clang++-19 -std=c++20 -fsyntax-only saved/here/kernels_0.cpp"
    )
    shell.run("make -C saved/here CXXFLAGS=-O0")
    assert ctypes.CDLL(str(shell.folder / "saved/here/libm.so")).m_wave
    energies = [
        shell.json(f"kiln run {path} 'phase=[1, 2]'")["results"]["energy"]
        for path in ("libm.so", "saved/here/libm.so")
    ]
    assert energies[0] == energies[1] == pytest.approx(24.558, abs=1e-3)


def test_a_folder_that_cannot_be_made_leaves_no_library(shell: Shell) -> None:
    shell.write("m.kiln", WAVE)
    assert "cannot make the folder" in shell.error("kiln build m.kiln --save-source m.kiln/saved")
    assert not (shell.folder / "libm.so").exists()


def test_debug_information_gives_each_instruction_a_line_of_the_model(shell: Shell) -> None:
    shell.write("m.kiln", WAVE)
    shell.run("kiln build m.kiln -o libplain.so; kiln build m.kiln -g")
    rows = re.findall(
        r"^(\S+) +(\d+) +0x", shell.out("readelf --debug-dump=decodedline libm.so"), re.MULTILINE
    )
    assert {line for file, line in rows if file == "m.kiln"} - {"0"} == {"2", "3", "4"}
    assert "vector.h" not in dict(rows)  # What is inlined counts as the line that uses it.
    assert shell.out("readelf --debug-dump=decodedline libplain.so") == ""
    assert shell.out("kiln run libm.so 'phase=[1, 2]'") == shell.out("kiln run libplain.so 'phase=[1, 2]'")


def test_a_cuda_build_is_listed_and_shown_without_a_gpu(shell: Shell) -> None:
    kernels = shell.json("KILN_NVRTC=/nowhere kiln inspect rnn.kiln --target cuda --emit kernels")["kernels"]
    name = next(kernel["function"] for kernel in kernels if "tanh" in kernel["operations"])
    code = shell.out(f"kiln inspect rnn.kiln --emit cuda --kernel {name}")
    assert code.startswith("// rnn.kiln:") and code.count("KN_KERNEL(") == 1 and "tanh(" in code
    page = shell.out("KILN_NVRTC=/nowhere kiln inspect rnn.kiln --target cuda --emit html")
    assert '"title":"CUDA"' in page and name in page


@needs_clang
def test_a_cuda_build_saves_its_kernels_and_shows_their_ptx(shell: Shell) -> None:
    shell.write("m.kiln", WAVE)
    if "cannot" in shell.out("kiln doctor | grep NVRTC"):
        pytest.skip("there is no NVRTC")
    shell.run("kiln build m.kiln --target cuda --cuda-arch sm_80 -g --save-source saved")
    assert "sin(" in (shell.folder / "saved/kernels.cu").read_text()
    assert '"m.kiln"' in (shell.folder / "saved/kernels.ptx").read_text().replace(f"{shell.folder}/", "")
    shell.run("clang++-19 -std=c++20 -c saved/images.cpp saved/kernels_0.cpp")
    ptx = shell.out("kiln inspect m.kiln --emit ptx --cuda-arch sm_80 --kernel kernel_1")
    assert ptx.startswith(".visible .entry kernel_1_") and ptx.count(".entry") == 1 and ptx.endswith("}\n")


def test_the_memory_report_names_tapes_and_lists_no_empty_buffer(shell: Shell) -> None:
    report = shell.out("kiln memory rnn.kiln T=100000 B=1 -D H=512 --memory-budget 32MiB")
    assert " h_tape " in report and " h_snapshots " in report
    shell.write(
        "m.kiln",
        "dim T\nexport fn f(x: f64, dim T) -> (g) { y = x; for i in range(T) { y = sin(y) }; return grad(y, x) }",
    )
    largest = shell.out("kiln memory m.kiln T=1000").split("Largest buffers")[1]
    assert "y_tape" in largest and " 0 B " not in largest


def test_a_solvers_loops_are_counted_apart_though_they_stand_on_one_line(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """import "std/ode.kiln" as ode
        export fn f(k: f64) -> (g) {
          fn slope(t, y) { return -k * y }
          return grad(ode.solve(slope, 1, [0, 5])[1], k)
        }""",
    )
    times, steps = shell.json("kiln run m.kiln k=1 --stats")["loops"]
    assert (times["steps"], times["forward_steps"], steps["steps"]) == (2, 2, -1)
    assert steps["forward_steps"] > 10
    assert "by data" in shell.run("kiln memory m.kiln").stdout


def test_a_gradient_does_not_retrace_the_fixed_knots_of_a_table(shell: Shell) -> None:
    shell.write(
        "m.kiln",
        """import "std/ode.kiln" as ode
        export fn f(k: f64) -> (g) {
          knots = linspace(0.0, 10, 101)
          fn slope(t, y) { return interp(t, knots, arange(101) % 2) - k * y }
          return grad(ode.solve(slope, 1, [0, 10])[1], k)
        }""",
    )
    _, steps, *retracing = shell.json("kiln run m.kiln k=1 --stats")["loops"]
    assert steps["forward_steps"] > 100
    assert sum(loop["forward_steps"] for loop in retracing) < 100
