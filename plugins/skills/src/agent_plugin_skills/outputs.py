"""What a call wants back from its workspace, said with `outputs` or with the separate arguments."""

from __future__ import annotations

from agent_core import Json, ToolError
from pydantic import BaseModel, Field, ValidationError

MAX_FILES = 100
MAX_INLINE_BYTES = 16 * 1024
MAX_INLINE_TOTAL = 48 * 1024


class Outputs(BaseModel, extra="forbid"):
    globs: list[str]
    inline: bool
    save: bool
    name_template: str  # what an artifact's name begins with
    max_files: int = Field(MAX_FILES, ge=1)
    max_file_bytes: int = Field(MAX_INLINE_BYTES, ge=1)
    max_total_bytes: int = Field(MAX_INLINE_TOTAL, ge=1)


def wanted_outputs(arguments: Json) -> Outputs:
    separate = {
        "globs": arguments["output_files"] or [],
        "inline": not arguments["omit_inline_content"],
        "save": arguments["save_as_artifacts"],
        "name_template": arguments["artifact_prefix"],
    }
    given = {key: value for key, value in (arguments["outputs"] or {}).items() if value is False or value}
    try:
        return Outputs.model_validate(separate | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ToolError(
            f"outputs.{problem['loc'][0]}: {problem['msg']}. outputs takes {', '.join(Outputs.model_fields)}."
        ) from None
