"""Real llama.cpp servers for tests. Import a fixture into a test module to use it.

`local_server` is the real SmolLM2-1.7B; mark its tests `alone` and give them `pytest.mark.timeout(MODEL_TIMEOUT)`.
`write_checkpoint` makes a tiny model with random weights, which loads at once and talks nonsense.
"""

import json
import os
from pathlib import Path

import pytest
from agent_plugin_local.cache import FALLBACK, cached_model
from agent_plugin_local.server import LocalServer, default_models_dir

# Read at import, before any test swaps HOME for a scratch folder.
REAL_ENV = dict(os.environ)
MODELS_DIR = Path(os.environ.get("AGENT_LOCAL_DIR") or default_models_dir())
MODEL_TIMEOUT = 600


def real_model() -> Path:
    """The GGUF file of the real model. Only CI downloads it."""
    if not cached_model(MODELS_DIR, FALLBACK):
        if not REAL_ENV.get("CI"):
            pytest.skip(f"{FALLBACK} is not in {MODELS_DIR}. Set CI=1 to download it (3.4 GB).")
        with LocalServer(FALLBACK, models_dir=MODELS_DIR, env=REAL_ENV):
            pass
    return cached_model(MODELS_DIR, FALLBACK)


@pytest.fixture(scope="module")
def local_server():
    """The real model, serving: `.url` ends in /v1, and `.api_key` is required."""
    with LocalServer(str(real_model())) as server:
        yield server


def write_checkpoint(folder: Path, **config) -> Path:
    import gguf
    import numpy as np

    folder.mkdir(parents=True)
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *gguf.vocab.bytes_to_unicode().values(), "ab"]
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "added_tokens": [{"id": index, "content": token, "special": True} for index, token in enumerate(special)],
        "model": {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": [["a", "b"]]},
    }
    config = {
        "model_type": "llama",
        "max_position_embeddings": 4096,
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000,
        "vocab_size": len(tokens),
        "bos_token_id": 1,
        "eos_token_id": 2,
        **config,
    }
    matrices = [f"self_attn.{part}_proj" for part in "qkvo"] + [f"mlp.{part}_proj" for part in ("gate", "up", "down")]
    shapes = {
        "embed_tokens": (len(tokens), 64),
        **dict.fromkeys(["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (64,)),
        **{f"layers.0.{name}": (64, 64) for name in matrices},
    }
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        raw = random.normal(size=shape).astype("<f2").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[f"model.{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += raw
    encoded = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
