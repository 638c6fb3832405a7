"""An installed Kiln, moved elsewhere, as other projects use it. Every path has a space in it."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
BOTH = {"scale", "library-2"}


def run(*words: object, succeeds: bool = True, **environment: str) -> str:
    done = subprocess.run(
        list(map(str, words)),
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build_folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build_folder, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")


class Project:
    def __init__(self, folder: Path, prefix: Path, generator: str) -> None:
        self.source = Path(shutil.copytree(HERE / "project", folder / "my project"))
        self.tree = folder / "my build"
        self.set_weight(0)
        self.configure("-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}")

    def configure(self, *options: str) -> None:
        run("cmake", "-S", self.source, "-B", self.tree, *options)

    def set_weight(self, w: float) -> None:
        np.savez(self.source / "weights.npz", w=w)

    def build(self, *options: str) -> set[str]:
        """The models that had to be built."""
        log = run("cmake", "--build", self.tree, "--parallel", 4, *options)
        time.sleep(0.02)  # An edit within the same tick of the file system's clock would go unseen.
        return set(re.findall(r"Building Kiln model (\S+)", log))

    def answers(self) -> str:
        return run(self.tree / "app").strip()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_rebuilt_when_it_must_be_and_only_then(
    tmp_path: Path, prefix: Path, generator: str
) -> None:
    project = Project(tmp_path, prefix, generator)
    assert (project.build(), project.answers()) == (BOTH, "10 110")
    assert project.build() == set()
    project.configure()
    (project.source / "main.c").touch()
    assert project.build() == set()

    (project.source / "imports/k.kiln").write_text("const k = 3")
    assert (project.build(), project.answers()) == (BOTH, "15 115")
    project.set_weight(0.5)
    assert (project.build(), project.answers()) == ({"scale"}, "15.5 115")
    project.configure("-DOFFSET=200")
    assert (project.build(), project.answers()) == ({"library-2"}, "15.5 215")
    next(project.tree.rglob("scale.h")).unlink()
    assert project.build() == {"scale"}
    (prefix / "bin/kiln").touch()
    assert project.build() == BOTH

    model = project.source / "model.kiln"
    text = model.read_text()
    model.write_text(text.replace('import "k.kiln"', ""))
    (project.source / "imports/k.kiln").unlink()
    log = run("cmake", "--build", project.tree, succeeds=False)
    assert re.search(rf"^{re.escape(str(model))}:7:45: error: ", log, re.MULTILINE)
    model.write_text(text.replace('import "k.kiln"', "const k = 4"))
    assert (project.build(), project.answers()) == (BOTH, "20.5 220")
    assert project.build() == set()


def test_a_project_installs_its_models_and_embeds_the_compiler(tmp_path: Path, prefix: Path) -> None:
    project = Project(tmp_path, prefix, "Ninja")
    project.build("--target", "all", "embedder")
    assert run(project.tree / "embedder") == "42\n"

    run("cmake", "--install", project.tree, "--prefix", tmp_path / "shipped")
    shutil.rmtree(project.tree)
    assert run(tmp_path / "shipped/bin/app") == "10 110\n"
    assert {header.stem for header in (tmp_path / "shipped/include").iterdir()} == BOTH
    library = tmp_path / "shipped/lib/libscale.so.1"
    assert set(re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", library))) <= {
        "libc",
        "libm",
        "libpthread",
    }
    assert all(name.startswith("scale_") for name in run("nm", "-D", "--defined-only", "-j", library).split())
    assert "= 10" in run(prefix / "bin/kiln", "run", library, "x=[5]")


def test_a_model_is_built_for_gpus(tmp_path: Path, prefix: Path, on_gpus: dict[str, str]) -> None:
    project = Project(tmp_path, prefix, "Ninja")
    project.configure("-DSCALE_OPTIONS=TARGET;cuda;CUDA_ARCHITECTURES;native;90a-real")
    assert "--cuda-arch=native,sm_90 " in (project.tree / "build.ninja").read_text()
    project.configure("-DSCALE_OPTIONS=TARGET;cuda;CUDA_ARCHITECTURES;80;80-real;80-virtual;compute_80;TF32")
    assert "--cuda-arch=sm_80,sm_80,compute_80,compute_80 " in (project.tree / "build.ninja").read_text()
    project.build()
    assert '"name":"cuda"' in run(prefix / "bin/kiln", "memory", project.tree / "libscale.so", "--json")
    assert run(project.tree / "app", **on_gpus) == "10 110\n"


@pytest.mark.parametrize("kind", ["SHARED", "STATIC"])
def test_external_weights_are_put_where_the_model_looks(tmp_path: Path, prefix: Path, kind: str) -> None:
    project = Project(tmp_path, prefix, "Ninja")
    project.configure(
        f"-DSCALE_OPTIONS={kind};EXTERNAL_WEIGHTS;RENAME;model.*=*;FREEZE;*",
        "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=bin",
    )
    for w in (0.5, 0.25):
        np.savez(project.source / "weights.npz", **{"model.w": w})
        project.build()
        assert run(project.tree / "bin/app") == f"{10 + w} 110\n"
    assert project.build() == set()


def test_the_runtime_needs_no_llvm(prefix: Path) -> None:
    assert "LLVM" not in run("ldd", next(prefix.rglob("libkiln_runtime.so")))


def test_the_tracker_sample_filters_without_allocating(tmp_path: Path, prefix: Path, samples: Path) -> None:
    run("cmake", "-G", "Ninja", "-S", samples / "tracker", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    counter = tmp_path / "counter.so"
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", HERE / "count_allocations.c", "-o", counter)
    output = run(tmp_path / "track", LD_PRELOAD=str(counter))
    radar, filtered, allocations = map(float, re.findall(r"[\d.]+", output))
    assert filtered < radar / 2
    assert allocations == 2  # The instance, and the buffer of standard output.
