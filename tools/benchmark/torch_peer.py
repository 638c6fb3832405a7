"""The workloads in PyTorch, on its fused kernels wherever it has them."""

from collections.abc import Callable
from functools import partial

import formulas
import torch
from formulas import Tensor, Tensors
from peer_process import Call, serve
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from workloads import Arrays, Workload

# torch.compile speeds these up. The other workloads gain nothing from it, or are loops that it would unroll.
COMPILED = {"elementwise", "softmax_norm", "attention"}

OPTIMIZERS = {"adam": torch.optim.Adam, "momentum": partial(torch.optim.SGD, momentum=0.9)}


def dense(weights: Tensors, layer: str, x: Tensor) -> Tensor:
    return torch.addmm(weights[f"{layer}.b"], x, weights[f"{layer}.W"])


def softmax_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return torch.softmax(functional.layer_norm(x, scale.shape, scale, bias), dim=1)


def mlp_train(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    for layer in "fc1", "fc2":
        x = dense(weights, layer, x).relu()
    return functional.cross_entropy(dense(weights, "fc3", x), labels)


def conv_train(weights: Tensors, x: Tensor, labels: Tensor) -> Tensor:
    x = x.to(memory_format=torch.channels_last)  # The faster layout on a CPU.
    for layer in "conv1", "conv2":
        x = functional.conv2d(x, weights[f"{layer}.W"], weights[f"{layer}.b"], padding=1)
        x = functional.max_pool2d(x, 2).relu()
    return functional.cross_entropy(dense(weights, "fc", x.flatten(1)), labels)


def attention(weights: Tensors, x: Tensor) -> Tensor:
    normed = functional.layer_norm(x, x.shape[1:], weights["norm1.scale"], weights["norm1.bias"])
    q, k, v = dense(weights, "qkv", normed).view(1, len(x), 3, 4, -1).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(q, k, v)
    x = x + dense(weights, "proj", mixed.transpose(1, 2).reshape(x.shape))
    normed = functional.layer_norm(x, x.shape[1:], weights["norm2.scale"], weights["norm2.bias"])
    return x + dense(weights, "down", functional.gelu(dense(weights, "up", normed)))


def lstm_grad(xs: Tensor, target: Tensor, Wx: Tensor, Wh: Tensor, b: Tensor) -> Tensor:
    """Calls the kernel behind nn.LSTM, which takes its matrices transposed, and two biases."""
    blank = torch.zeros_like(target[:1])
    hs, _, _ = torch.lstm(
        xs,
        hx=(blank, blank),
        params=(Wx.T.contiguous(), Wh.T.contiguous(), b, torch.zeros_like(b)),
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=True,
        bidirectional=False,
        batch_first=False,
    )
    return functional.mse_loss(hs, target)


def long_rnn(xs: Tensor, ys: Tensor, Wx: Tensor, Wh: Tensor, w: Tensor) -> Tensor:
    """Checkpoints by hand, which is faster than keeping the graph of every step."""

    def segment(h: Tensor, total: Tensor, xs: Tensor, ys: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        Wx, Wh, w = weights
        for x, y in zip(xs, ys, strict=True):
            h = torch.tanh(x @ Wx + h @ Wh)
            total = total + (h @ w - y).square().sum()
        return h, total

    steps, batch = ys.shape
    length = formulas.segment_steps(steps)
    h, total = torch.zeros(batch, len(w)), torch.zeros(())
    for samples in zip(xs.split(length), ys.split(length), strict=True):
        h, total = checkpoint(segment, h, total, *samples, Wx, Wh, w, use_reentrant=True)
    return total / steps


def psi2_grad(means: Tensor, variances: Tensor, Z: Tensor, lengths: Tensor) -> Tensor:
    lengths2 = lengths**2
    points = zip(means, variances, strict=True)
    total = sum(formulas.psi2_term(torch, mean, variance, Z, lengths2) for mean, variance in points)
    return formulas.psi2_cost(torch, total, Z, lengths2)


def hmm_grad(ys: Tensor, logits: Tensor, means: Tensor) -> Tensor:
    transition = logits.log_softmax(1)
    alpha = torch.zeros_like(means)
    for emission in formulas.hmm_emissions(ys, means):
        alpha = emission + (alpha[:, None] + transition).logsumexp(0)
    return -alpha.logsumexp(0)


FORMULAS: dict[str, Callable[..., Tensor]] = {
    "elementwise": partial(formulas.elementwise, torch),
    "softmax_norm": softmax_norm,
    "matmul": formulas.matmul,
    "mlp_train": mlp_train,
    "conv_train": conv_train,
    "attention": attention,
    "logreg_grad": partial(formulas.logreg_cost, torch, functional),
    "lstm_grad": lstm_grad,
    "long_rnn": long_rnn,
    "psi2_grad": psi2_grad,
    "hmm_grad": hmm_grad,
}


def prepare_training(workload: Workload, forward: Callable[[], Tensor], weights: Tensors) -> Call:
    assert workload.optimizer
    trained = [weight.requires_grad_() for weight in weights.values()]
    optimizer = OPTIMIZERS[workload.optimizer](trained, lr=workload.learning_rate, fused=True)
    current = {name: weight.detach() for name, weight in weights.items()}

    def call() -> tuple[list[Tensor], Tensors]:
        optimizer.zero_grad()
        cost = forward()
        cost.backward()
        optimizer.step()
        return [cost.detach()], current

    return call


def prepare_evaluation(workload: Workload, forward: Callable[[], Tensor], inputs: Tensors) -> Call:
    varied = [inputs[name].requires_grad_() for name in workload.gradients]

    def call() -> tuple[list[Tensor], Tensors]:
        out = forward()
        if varied:
            for tensor in varied:
                tensor.grad = None
            out.backward()
        return [out.detach(), *(tensor.grad for tensor in varied)], {}

    return call


def prepare_tensors(workload: Workload, inputs: Tensors, weights: Tensors) -> Call:
    formula = FORMULAS[workload.name]
    if workload.name in COMPILED:
        formula = torch.compile(formula)
    forward = partial(formula, weights, **inputs) if weights else partial(formula, **inputs)
    if workload.optimizer:
        return prepare_training(workload, forward, weights)
    return prepare_evaluation(workload, forward, inputs)


def to_tensors(arrays: Arrays) -> Tensors:
    return {name: torch.tensor(value) for name, value in arrays.items()}


def prepare(workload: Workload, inputs: Arrays, weights: Arrays) -> Call:
    return prepare_tensors(workload, to_tensors(inputs), to_tensors(weights))


if __name__ == "__main__":
    serve(prepare)
