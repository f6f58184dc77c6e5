"""Tiny random checkpoints in the file layouts of the real repositories.

Each writer makes `folder` and returns it. None needs transformers or a network. Weights are large
enough for attention, positions and biases all to shape the vectors.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

ESM_TOKENS = [
    "<cls>",
    "<pad>",
    "<eos>",
    "<unk>",
    *"LAGVSERTIDPKQNFYMHWCXBUZO.-",
    "<null_1>",
    "<mask>",
]
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"LAGVESIKRDTPNQFYHMCWXUBZO"]


class RandomWeights(dict):
    def __init__(self, seed):
        self._generator = torch.Generator().manual_seed(seed)

    def draw(self, name, *shape, scale=1.0, mean=0.0):
        self[name] = torch.randn(shape, generator=self._generator).mul_(scale).add_(mean)

    def dense(self, name, outputs, inputs, *, bias=True, gain=1.0):
        self.draw(f"{name}.weight", outputs, inputs, scale=gain * inputs**-0.5)
        if bias:
            self.draw(f"{name}.bias", outputs, scale=0.1)

    def norm(self, name, width, *, bias=True):
        self.draw(f"{name}.weight", width, scale=0.1, mean=1.0)
        if bias:
            self.draw(f"{name}.bias", width, scale=0.1)

    def bert_layer(self, at, width, norms):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            self.dense(f"{at}.attention.{name}", width, width)
        self.dense(f"{at}.intermediate.dense", 4 * width, width)
        self.dense(f"{at}.output.dense", width, 4 * width)
        for name in norms:
            self.norm(f"{at}.{name}", width)


def write_esm2(folder, *, seed=0, width=64, depth=3, heads=4, edit=None) -> Path:
    """Like facebook/esm2_*. `edit(weights)` may change the dict of tensors before it is saved."""
    weights, config = _esm(seed, width, depth, heads)
    frequencies = (1e4 ** -(torch.arange(0, width // heads, 2) / (width // heads))).half().float()
    for index in range(depth):
        name = f"esm.encoder.layer.{index}.attention.self.rotary_embeddings.inv_freq"
        weights[name] = frequencies.clone()
    config.update(position_embedding_type="rotary", emb_layer_norm_before=False)
    folder = _start(folder, config, weights, edit, ESM_TOKENS, {"tokenizer_class": "EsmTokenizer"})
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def write_esm1b(folder, *, seed=0, width=64, depth=3, heads=4, edit=None) -> Path:
    """Like facebook/esm1b_t33_650M_UR50S: learned positions, in pytorch_model.bin."""
    weights, config = _esm(seed, width, depth, heads)
    weights.norm("esm.embeddings.layer_norm", width)
    config.update(position_embedding_type="absolute", emb_layer_norm_before=True)
    folder = _start(folder, config, weights, edit, ESM_TOKENS, {"tokenizer_class": "EsmTokenizer"})
    torch.save(dict(weights), folder / "pytorch_model.bin")
    return folder


def write_prott5(folder, *, seed=0, width=64, depth=3, heads=4, decoder=False, edit=None) -> Path:
    """Like Rostlab/prot_t5_xl_half_uniref50-enc, in fp16; with `decoder`, prot_t5_xl_uniref50.

    Both have the same encoder for one seed, to rounding.
    """
    head_width, inner = 32, 4 * width
    weights = RandomWeights(seed)
    weights.draw("shared.weight", 128, width)
    for stack in ("encoder", "decoder") if decoder else ("encoder",):
        weights[f"{stack}.embed_tokens.weight"] = weights["shared.weight"]
        weights.draw(
            f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight", 32, heads
        )
        weights.norm(f"{stack}.final_layer_norm", width, bias=False)
        attentions = ["SelfAttention", "EncDecAttention"][: 1 + (stack == "decoder")]
        for index in range(depth):
            at = f"{stack}.block.{index}.layer"
            for part, kind in enumerate(attentions):
                # T5 does not scale its scores, so its queries are small instead.
                for name, gain in (("q", head_width**-0.5), ("k", 1.0), ("v", 1.0)):
                    weights.dense(
                        f"{at}.{part}.{kind}.{name}",
                        heads * head_width,
                        width,
                        bias=False,
                        gain=gain,
                    )
                weights.dense(f"{at}.{part}.{kind}.o", width, heads * head_width, bias=False)
            weights.dense(f"{at}.{len(attentions)}.DenseReluDense.wi", inner, width, bias=False)
            weights.dense(f"{at}.{len(attentions)}.DenseReluDense.wo", width, inner, bias=False)
            for part in range(len(attentions) + 1):
                weights.norm(f"{at}.{part}.layer_norm", width, bias=False)
    config = {
        "architectures": ["T5ForConditionalGeneration" if decoder else "T5EncoderModel"],
        "model_type": "t5",
        "d_model": width,
        "d_kv": head_width,
        "d_ff": inner,
        "num_heads": heads,
        "num_layers": depth,
        "relative_attention_num_buckets": 32,
        "layer_norm_epsilon": 1e-6,
        "is_encoder_decoder": True,
        "vocab_size": 128,
        "pad_token_id": 0,
        "eos_token_id": 1,
    }
    folder = _start(folder, config, weights, edit)
    dtype = torch.float32 if decoder else torch.float16
    torch.save({name: w.to(dtype) for name, w in weights.items()}, folder / "pytorch_model.bin")
    return folder


def write_protbert(folder, *, seed=0, width=64, depth=3, heads=4, edit=None) -> Path:
    """Like Rostlab/prot_bert: no model_type, and torch's file format from before version 1.6."""
    weights = RandomWeights(seed)
    for name, rows in (("word", len(BERT_TOKENS)), ("position", 2048), ("token_type", 2)):
        weights.draw(f"bert.embeddings.{name}_embeddings.weight", rows, width)
    weights.norm("bert.embeddings.LayerNorm", width)
    for index in range(depth):
        norms = ("attention.output.LayerNorm", "output.LayerNorm")
        weights.bert_layer(f"bert.encoder.layer.{index}", width, norms)
    weights.dense("bert.pooler.dense", width, width)
    config = {
        **_bert_shape(width, depth, heads),
        "architectures": ["BertForMaskedLM"],
        "max_position_embeddings": 2048,
        "type_vocab_size": 2,
        "vocab_size": len(BERT_TOKENS),
    }
    folder = _start(folder, config, weights, edit, BERT_TOKENS, {"do_lower_case": False})
    torch.save(dict(weights), folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    return folder


def _esm(seed, width, depth, heads):
    weights = RandomWeights(seed)
    weights.draw("esm.embeddings.word_embeddings.weight", len(ESM_TOKENS), width)
    weights.draw("esm.embeddings.position_embeddings.weight", 1026, width, scale=0.5)
    for index in range(depth):
        weights.bert_layer(
            f"esm.encoder.layer.{index}", width, ("attention.LayerNorm", "LayerNorm")
        )
    weights.norm("esm.encoder.emb_layer_norm_after", width)
    config = {
        **_bert_shape(width, depth, heads),
        "architectures": ["EsmForMaskedLM"],
        "model_type": "esm",
        "layer_norm_eps": 1e-5,
        "max_position_embeddings": 1026,
        "token_dropout": True,
        "mask_token_id": 32,
        "pad_token_id": 1,
        "vocab_size": len(ESM_TOKENS),
    }
    return weights, config


def _bert_shape(width, depth, heads):
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": heads,
        "num_hidden_layers": depth,
        "hidden_act": "gelu",
    }


def _start(folder, config, weights, edit, tokens=None, tokenizer_config=None):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    if tokens:
        (folder / "vocab.txt").write_text("\n".join(tokens))
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    if edit:
        edit(weights)
    return folder
