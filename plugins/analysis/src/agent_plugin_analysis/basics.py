"""The clock and text counts."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from agent_core import ToolError

from .results import TextSummary, Time

_WORDS_PER_MINUTE = 200
_IDEOGRAPHS_PER_MINUTE = 400
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def now(timezone: str) -> Time:
    moment = datetime.now(_zone(timezone)) if timezone else datetime.now().astimezone()
    return {
        "datetime": moment.isoformat(timespec="seconds"),
        "date": moment.date().isoformat(),
        "time": moment.strftime("%H:%M:%S"),
        "weekday": _WEEKDAYS[moment.weekday()],
        "timezone": str(moment.tzinfo),
        "unix": int(moment.timestamp()),
    }


def _zone(name: str) -> ZoneInfo:
    wanted = name.strip().replace(" ", "_").lower()
    zones = sorted(available_timezones())
    found = [zone for zone in zones if zone.lower() == wanted]
    # A city alone will do. Etc/GMT+2 is no city, and lies west of Greenwich.
    found = found or [zone for zone in zones if zone.lower().endswith("/" + wanted) and not zone.startswith("Etc/")]
    if not found:
        raise ToolError(f"Unknown time zone {name!r}. Use an IANA name such as UTC or America/New_York.")
    if len({datetime.now(ZoneInfo(zone)).utcoffset() for zone in found}) > 1:
        raise ToolError(f"{name!r} could be {' or '.join(found)}. Give the full name.")
    return ZoneInfo(found[0])


def count_text(text: str) -> TextSummary:
    spaced = _UNSPACED.sub("", text)
    minutes = _count_words(spaced) / _WORDS_PER_MINUTE + (len(text) - len(spaced)) / _IDEOGRAPHS_PER_MINUTE
    breaks = text.count("\n") + text.count("\r") - text.count("\r\n")
    return {
        "words": _count_words(text),
        "characters": len(text),
        "lines": breaks + (text[-1:] not in "\r\n"),
        "reading_time_minutes": round(minutes, 2),
    }


def _count_words(text: str) -> int:
    return sum(1 for _ in re.finditer(r"\S+", text))
