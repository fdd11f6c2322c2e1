"""What this plugin declares to the core, for its modules to read."""

from agent_core import Setting

AUTO_COMPRESS = Setting(
    "auto_compress", bool, True, "Summarise the history when the window fills.", env=("AUTO_COMPRESS",)
)
AUTO_COMPRESS_THRESHOLD = Setting(
    "auto_compress_threshold",
    float,
    75.0,
    "Percentage of the window at which to summarise.",
    env=("AUTO_COMPRESS_THRESHOLD",),
    minimum=1,
)
AUTO_COMPRESS_BEFORE_TIER = Setting(
    "auto_compress_before_tier", bool, True, "Also summarise before a long prompt moves to a much higher price."
)
