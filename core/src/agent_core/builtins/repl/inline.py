"""Drawing below the scrollback with prompt_toolkit: whole frames, and erasing no more than was drawn."""

from __future__ import annotations

import os

from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.renderer import Renderer

_REFLOWING_VARIABLES = ("TMUX", "TERM_PROGRAM", "VTE_VERSION", "WT_SESSION", "KONSOLE_VERSION")
_REFLOWING_TERMS = ("tmux", "screen", "alacritty", "foot", "xterm-kitty", "xterm-ghostty", "wezterm")


class FrameOutput(Vt100_Output):
    """Erasing, printing and redrawing go out in one write, which the terminal is asked to show at once."""

    _in_frame = False

    def begin_frame(self) -> None:
        self._in_frame = True
        self.write_raw("\x1b[?2026h")

    def end_frame(self) -> None:
        self._in_frame = False
        self.write_raw("\x1b[?2026l")
        self.flush()

    @property
    def responds_to_cpr(self) -> bool:
        return False  # the layout never depends on the cursor's row, so no answer need be awaited

    def flush(self) -> None:
        if not self._in_frame:
            super().flush()

    def erase_down(self) -> None:
        # From the top left corner, tmux would copy what is erased into the scrollback.
        self.write_raw("\x1b[K\x1b[C\x1b[J\x1b[D")

    def disable_bracketed_paste(self) -> None:
        if not self._in_frame:  # a paste in mid-frame would arrive as typed keys
            super().disable_bracketed_paste()


class InlineRenderer(Renderer):
    @property
    def resized(self) -> bool:
        return self._last_size not in (None, self.output.get_size())

    def erase(self, leave_alternate_screen: bool = True) -> None:
        if self.resized and _terminal_reflows():
            self.output.cursor_up(self._rows_gained())
            self.output.write_raw("\r")
        super().erase(leave_alternate_screen)

    def _rows_gained(self) -> int:
        """How many more rows lie above the cursor, now that a narrower terminal has folded ours."""
        screen, columns = self.last_rendered_screen, self.output.get_size().columns
        if screen is None:
            return 0
        rows = (screen.data_buffer[y] for y in range(self._cursor_pos.y))
        ends = (max((x for x, cell in row.items() if cell.char != " "), default=0) for row in rows)
        return sum(end // columns for end in ends) + self._cursor_pos.x // columns


def _terminal_reflows() -> bool:
    """When unsure say no: that may leave a stale row, where a wrong yes would erase finished output."""
    return any(map(os.environ.get, _REFLOWING_VARIABLES)) or os.environ.get("TERM", "").startswith(_REFLOWING_TERMS)
