"""Sentence embeddings from an ONNX model. Needs the `dense` extra."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from . import DEFAULT_MODEL

MAX_TOKENS = 256
# Of an English question's words, nearly always more than this share are whole tokens; in other languages, fewer.
MIN_KNOWN_WORDS = 0.65


class OnnxEmbedder:
    """A mean-pooled sentence model: a Hugging Face name, or a folder with tokenizer.json and onnx/model.onnx."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        import numpy as np

        # One text at a time: on a CPU, padding a batch costs more than batching saves.
        vectors = []
        for text in texts:
            ids = np.array([self._tokenizer.encode(text).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = self._model.run(None, {port.name: inputs[port.name] for port in self._model.get_inputs()})[0]
            vectors.append(states[0].mean(axis=0).tolist())
        return vectors

    def understands(self, query: str) -> bool:
        """The default model knows only English, and would spoil the ranking of a query whose words it lacks."""
        if self.name != DEFAULT_MODEL:
            return True
        words = re.findall(r"[^\W\d_]+", query[:2000].lower())
        known = sum(word.isascii() and self._tokenizer.token_to_id(word) is not None for word in words)
        return known >= MIN_KNOWN_WORDS * len(words) > 0

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self._file("tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer

    @cached_property
    def _model(self) -> Any:
        import onnxruntime  # type: ignore[import-untyped,unused-ignore]

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(self._file("onnx/model.onnx"), options, ["CPUExecutionProvider"])

    def _file(self, name: str) -> str:
        folder = Path(self.name).expanduser()
        if folder.is_absolute():
            return str(folder / name)
        from agent_core.kit.network import route_huggingface_hub
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if isinstance(cached := try_to_load_from_cache(self.name, name), str):
            return cached
        route_huggingface_hub()
        return hf_hub_download(self.name, name)
