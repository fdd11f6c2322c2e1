"""What onboarding uses of the `commands` plugin."""

from ..commands.configuration import save, shown_value

__all__ = ["save", "shown_value"]
