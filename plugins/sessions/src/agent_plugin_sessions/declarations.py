"""What this plugin declares to the core, for its modules to read."""

from agent_core import EntryKind, Setting

TITLE_ENTRY = EntryKind("title")
BOOKMARK_ENTRY = EntryKind("bookmark")
MODEL_ENTRY = EntryKind("model")
NO_SESSION = Setting("no_session", bool, False, "Save nothing of the conversation.")
"""The setting `no_session`, for plugins that must keep nothing of such a conversation either."""
CONTINUE_SESSION = Setting(
    "continue_session", bool, False, "Continue this project's latest conversation.", per_run=True
)
RESUME = Setting(
    "resume",
    str,
    "",
    "Continue the conversation with this id, start of an id, or title; with none, pick.",
    per_run=True,
)
PICK = "?"
"""The value of `resume` that opens the picker."""
