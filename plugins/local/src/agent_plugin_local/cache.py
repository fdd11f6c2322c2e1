"""Where models are kept. An entry is a folder that gets its name only once it is complete."""

from pathlib import Path
from urllib.parse import quote

PREFERRED = "unsloth/Qwen3.5-4B-GGUF"
FALLBACK = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_FORMAT = "v1"


def entry(models_dir: Path, name: str) -> Path:
    return models_dir / _FORMAT / quote(name.replace("/", "--"), safe="")


def cached_model(models_dir: Path, name: str) -> Path | None:
    """The GGUF file kept for a name. Of a split model it is the first part, through which llama.cpp finds the rest."""
    return min(entry(models_dir, name).glob("*.gguf"), default=None)
