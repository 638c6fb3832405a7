"""SmolLM2-135M-Instruct in the forms that other programs run: for transformers, ONNX Runtime and llama.cpp."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from options import REPOSITORY

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOLDER = REPOSITORY / "build/language-model"


@functools.cache
def published() -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(NAME, allow_patterns=["*.json", "model.safetensors"]))


@functools.cache
def network() -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(published(), dtype=torch.float32).eval()


def answer(question: str, most_tokens: int) -> tuple[list[int], list[int], str]:
    """The prompt's tokens, and the likeliest answer's tokens and text, by transformers in f32."""
    import torch
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(published())
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    whole = network().generate(torch.tensor([prompt]), max_new_tokens=most_tokens, do_sample=False)
    tokens = whole[0, len(prompt) :].tolist()
    return prompt, tokens, str(tokenizer.decode(tokens, skip_special_tokens=True))


def onnx_file() -> Path:
    """A step in f32, from tokens and each layer's keys and values to the last logits and the longer cache."""
    path = FOLDER / "step.onnx"
    if path.exists():
        return path
    import torch
    from transformers import DynamicCache

    class Step(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network()

        def forward(self, *arguments: Any) -> tuple[Any, ...]:
            tokens, *past = arguments
            cache = DynamicCache()
            for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
                cache.update(keys, values, index)
            logits = self.network(tokens, past_key_values=cache, logits_to_keep=1).logits
            layers: Any = cache.layers
            return logits, *(tensor for layer in layers for tensor in (layer.keys, layer.values))

    config = network().config
    shape = (1, config.num_key_value_heads, 5, config.head_dim)
    past = [torch.zeros(shape) for _ in range(2 * config.num_hidden_layers)]
    dims = ({1: "length"}, *({2: "past"} for _ in past))
    FOLDER.mkdir(parents=True, exist_ok=True)
    example = (torch.ones(1, 4, dtype=torch.int64), *past)
    torch.onnx.export(Step().eval(), example, path, dynamic_shapes=(dims,), verbose=False)
    return path


def gguf_file() -> Path:
    """The matrices in bf16, for timing only: there is no tokenizer, and heads keep the order of transformers."""
    path = FOLDER / "bf16.gguf"
    if path.exists():
        return path
    import gguf

    config = network().config
    FOLDER.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, param in network().named_parameters():
        weights: np.ndarray = param.detach().numpy()
        dtype = gguf.GGMLQuantizationType.BF16 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        renamed = str(names.get_name(name, try_suffixes=[".weight"]))
        writer.add_tensor(renamed, gguf.quantize(weights, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
