"""How a check is set: `--until` and `/until`. `until.py` runs it."""

from __future__ import annotations

from agent_core import Flag, Session, Setting, command

ORIGIN = "until"
UNTIL = Setting("until", str, "", "Keep the model working until this command passes.", per_run=True)
UNTIL_ATTEMPTS = Setting("until_attempts", int, 10, "Most times that the --until check runs for one prompt.", minimum=1)
UNTIL_SECONDS = Setting("until_seconds", float, 600.0, "Seconds after which that check has failed.", minimum=0.01)
SETTINGS: list[Setting[object]] = [UNTIL, UNTIL_ATTEMPTS, UNTIL_SECONDS]
FLAGS = [
    Flag("--until", "until", metavar="COMMAND", not_empty=True),
    Flag("--until-attempts", "until_attempts", metavar="N"),
]


@command(hint="[COMMAND|off]", complete=lambda *_: ["off"])
def until(session: Session, args: str) -> None:
    """Keep the model working until a command passes."""
    if args:
        session.settings[UNTIL] = "" if args.lower() == "off" else args
    if check := session.mask(session.settings[UNTIL]):
        session.ui.print(f"From the next prompt on, the model works until this passes: {check}\n/until off ends that.")
    else:
        session.ui.print("No check is set. /until COMMAND sets one.")


def announcement(session: Session) -> str:
    """It spares the model a step in which it would run the check itself."""
    check = "" if session.parent else session.mask(session.settings[UNTIL].strip())
    return check and f"When you stop, the user's check `{check}` runs, and you are told if it fails."
