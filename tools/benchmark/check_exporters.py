#!/usr/bin/env python3
"""Exports small models from PyTorch and scikit-learn, and checks Kiln's results against ONNX Runtime's."""

import copy
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import skl2onnx
import torch
import torchvision
from contenders import BenchmarkError, Kiln
from onnx_runtime import TOLERANCE, OnnxRuntime
from onnxruntime import quantization
from options import make_parser
from sklearn import cluster, datasets, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, Normalizer, OneHotEncoder, StandardScaler
from torch import nn
from torch.nn import functional

# A name, a function that writes the file, and an input for it.
Export = tuple[str, Callable[[Path], object], Any]

# Rounding may move a code by a step, and later layers spread that.
NARROW_TOLERANCE = 5e-2


def module_of(forward: Callable[[Any, Any], Any], **layers: Any) -> Any:
    return type("Model", (nn.ModuleDict,), {"forward": forward})(layers)


def decoder(model: Any, x: Any) -> Any:
    batch, steps = x.shape
    h = model.words(x) + model.places(torch.arange(steps))
    q, k, v = (t.view(batch, steps, 4, 8).transpose(1, 2) for t in model.qkv(model.norm(h)).split(32, dim=2))
    y = functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(h.shape)
    return functional.log_softmax(functional.gelu(y + h, approximate="tanh")[:, -1], -1)


def unet(model: Any, x: Any) -> Any:
    a = functional.silu(model.norm(model.down(x)))
    small = functional.max_pool2d(a, 2)
    parts = [
        model.up(functional.avg_pool2d(a, 2)),
        functional.interpolate(small, scale_factor=2.0, mode="bilinear"),
        functional.interpolate(small, size=a.shape[2:], mode="nearest"),
    ]
    return functional.pad(torch.cat(parts, 1), (1, 1, 1, 1), mode="reflect")


def torch_exports() -> Iterator[Export]:
    torch.manual_seed(0)
    mobilenet = torchvision.models.mobilenet_v3_small()
    torch.optim.swa_utils.update_bn(
        [torch.randn(8, 3, 96, 96)], mobilenet
    )  # Or its outputs are all but zero.
    lstm = nn.LSTM(8, 16, 2, batch_first=True, bidirectional=True)
    block = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, activation="gelu")
    text = {
        "words": nn.Embedding(50, 32),
        "places": nn.Embedding(64, 32),
        "norm": nn.LayerNorm(32),
        "qkv": nn.Linear(32, 96),
    }
    image = {
        "down": nn.Conv2d(3, 8, 3, padding=1),
        "norm": nn.GroupNorm(2, 8),
        "up": nn.ConvTranspose2d(8, 4, 2, 2),
    }
    batch, sequences = {0: "batch"}, {0: "batch", 1: "steps"}
    # The last item lists opsets for the newer exporter.
    models = {
        "mobilenet": (mobilenet, torch.randn(2, 3, 96, 96), batch, [20]),
        "lstm": (module_of(lambda m, x: m.rnn(x)[0][:, -1], rnn=lstm), torch.randn(2, 5, 8), sequences, [20]),
        "gru": (
            module_of(lambda m, x: m.rnn(x)[0], rnn=nn.GRU(8, 16)),
            torch.randn(5, 2, 8),
            {1: "batch"},
            [20],
        ),
        "encoder": (nn.TransformerEncoder(block, 2, None, False), torch.randn(2, 5, 32), sequences, [20, 23]),
        "decoder": (module_of(decoder, **text), torch.randint(50, (2, 5)), sequences, [20, 23]),
        "unet": (module_of(unet, **image), torch.randn(2, 3, 16, 12), batch | {2: "h", 3: "w"}, [20, 23]),
    }
    for name, (model, x, axes, opsets) in models.items():
        styles: dict[str, dict[str, object]] = {
            "TorchScript": {"dynamo": False, "input_names": ["x.1"], "dynamic_axes": {"x.1": axes}}
        }
        for opset in opsets:
            styles[f"opset {opset}"] = {"dynamic_shapes": (axes,), "opset_version": opset, "verbose": False}
        for style, options in styles.items():
            yield f"{name}, {style}", partial(torch.onnx.export, model.eval(), (x,), **options), x.numpy()


def squeeze_and_excite(model: Any, x: Any) -> Any:
    a = functional.max_pool2d(functional.relu(model.stem(x)), 2)
    b = functional.leaky_relu(model.depthwise(a))
    b = b * torch.sigmoid(model.gate(functional.adaptive_avg_pool2d(b, 1))) + a
    pooled = functional.adaptive_avg_pool2d(functional.avg_pool2d(torch.cat([a, b], 1), 2), 1)
    return functional.softmax(8 * model.head(pooled.flatten(1)), -1)


def write_halved(model: Any, x: Any, path: Path) -> None:
    torch.onnx.export(copy.deepcopy(model).half().eval(), (x,), path, verbose=False)


def write_quantized(model: Any, x: Any, options: dict[str, Any], path: Path) -> None:
    """Without options, the quantization is dynamic."""
    torch.onnx.export(model.eval(), (x,), path, dynamo=False, input_names=["x"], dynamic_axes={"x": [0]})
    if not options:
        quantization.quantize_dynamic(path, path)
        return
    batches = iter([{"x": x.numpy()}])
    reader = SimpleNamespace(get_next=lambda: next(batches, None))
    quantization.quantize_static(path, path, reader, **options)


def narrow_exports() -> Iterator[Export]:
    torch.manual_seed(0)
    cnn = module_of(
        squeeze_and_excite,
        stem=nn.Conv2d(3, 32, 3, 2, 1),
        depthwise=nn.Conv2d(32, 32, 3, padding=1, groups=32),
        gate=nn.Conv2d(32, 32, 1),
        head=nn.Linear(64, 10),
    )
    encoder = nn.Sequential(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, activation="gelu"))
    kinds = quantization.QuantType
    styles: dict[str, dict[str, Any]] = {"dynamic": {}}
    for form in quantization.QuantFormat:
        styles[f"{form.name}, int8"] = {"quant_format": form, "activation_type": kinds.QInt8}
        styles[f"{form.name}, uint8 per channel"] = {
            "quant_format": form,
            "activation_type": kinds.QUInt8,
            "per_channel": True,
        }
    styles["QDQ, uint16 by int4"] = {
        "activation_type": kinds.QUInt16,
        "weight_type": kinds.QInt4,
        "extra_options": {"UseQDQContribOps": True},
    }
    for name, model, x in (
        ("cnn", cnn, torch.randn(2, 3, 32, 32)),
        ("encoder", encoder, torch.randn(2, 5, 32)),
    ):
        yield f"{name}, float16", partial(write_halved, model, x.half()), x.half().numpy()
        for style, options in styles.items():
            yield f"{name}, {style}", partial(write_quantized, model, x, options), x.numpy()


def sklearn_exports() -> Iterator[Export]:
    x, kinds = datasets.load_iris(return_X_y=True)
    x = x.astype(np.float32)
    classifiers = [
        make_pipeline(SimpleImputer(), StandardScaler(), PCA(3), linear_model.LogisticRegression()),
        ensemble.RandomForestClassifier(10),
        ensemble.GradientBoostingClassifier(n_estimators=10),
        svm.SVC(),
        svm.LinearSVC(),
        neural_network.MLPClassifier(max_iter=20),
        neighbors.KNeighborsClassifier(),
        naive_bayes.GaussianNB(),
    ]
    others = [
        make_pipeline(Normalizer(), linear_model.Ridge()),
        make_pipeline(Binarizer(threshold=2), OneHotEncoder(sparse_output=False), linear_model.Lasso(0.01)),
        ensemble.GradientBoostingRegressor(n_estimators=10),
        svm.SVR(),
        cluster.KMeans(3),
    ]
    for label, target, models in (
        ("3 classes", kinds, classifiers),
        ("2 classes", kinds % 2, classifiers),
        ("numbers", x[:, 0] + kinds, others),
    ):
        for model in models:
            name = type(model[-1] if hasattr(model, "steps") else model).__name__
            yield f"{name}, {label}", partial(onnx.save, skl2onnx.to_onnx(model.fit(x, target), x[:1])), x


def check(command: str, write: Callable[[Path], object], x: Any, threads: int, is_narrow: bool) -> float:
    with tempfile.TemporaryDirectory(prefix="kiln-exporters-") as folder:
        path = Path(folder, "model.onnx")
        write(path)
        inputs = {onnx.load(path).graph.input[0].name: x}
        np.savez(Path(folder, "inputs.npz"), **inputs)
        results = Kiln(command, path, Path(folder), threads).results()
        # Its optimiser changes where a quantized model rounds.
        peer = OnnxRuntime(path, inputs, threads, optimizes=not is_narrow)
        return peer.largest_difference(results, NARROW_TOLERANCE if is_narrow else TOLERANCE)


def main() -> int:
    options = make_parser(__doc__, scalable=False).parse_args()
    warnings.simplefilter("ignore")
    np.random.seed(0)
    status = 0
    for exports in (torch_exports, narrow_exports, sklearn_exports):
        for name, write, x in exports():
            try:
                difference = check(options.kiln, write, x, options.threads, exports is narrow_exports)
                print(f"{name}: agrees to {difference:.0e}", flush=True)
            except BenchmarkError as error:
                print(f"{name}: {error}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
