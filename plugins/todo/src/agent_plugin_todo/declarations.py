"""What this plugin declares to the core, for its modules to read."""

from agent_core import EntryKind

TODO_ENTRY = EntryKind("todo")
