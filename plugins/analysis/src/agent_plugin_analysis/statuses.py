"""Whether a lead's status means won, lost or open."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agent_core import ToolError

from .labels import fold
from .table import quoted

_USUAL = dict.fromkeys(("won", "closed won", "closedwon"), "won") | dict.fromkeys(
    ("lost", "closed lost", "closedlost"), "lost"
)
_SOUNDS_FINAL = re.compile(
    r"\b(won|wins?|lost|loss|lose|closed|converted|(dis|un|not )qualified|cancell?ed|rejected|declined|denied|refused|"
    r"churn(ed)?|sold|signed|dead|abandoned|dropped|withdrawn|expired|terminated|archived|junk|spam|duplicate|invalid|"
    r"complete|completed|done|finished|paid|invoiced|booked|purchased|ordered|accepted|approved|awarded|delivered|"
    r"fulfilled|refunded|renewed|failed|(un)?successful|success|inactive|void|unsubscribed|ghosted|killed|executed|"
    r"onboarded|no (deal|sale|decision|go|fit|budget)|not (interested|a fit|proceeding)|(bad|poor) fit|turned down|"
    r"walked away|written off|do not contact|gewonnen|verloren|abgelehnt|abgesagt|abgeschlossen|storniert|verkauft|"
    r"gagnée?|perdue?|signée?|refusée?|annulée?|vendue?|ganad[oa]|perdid[oa]|cerrad[oa]|rechazad[oa]|vendid[oa]|"
    r"ganh[oa]|vint[oa]|pers[oa])\b|^(customer|client)$|受注|失注|赢单|输单|成交"
)
_KNOWN_OPEN = re.compile(
    r"\b(new|open|leads?|prospect(ing)?|contact(ed)?|working|nurtur(e|ing)|qualif(ied|ying|ication|y)|discovery|demo|"
    r"meeting|appointment|presentation|proposal|proposition|quoted?|quotation|negotiat(e|ion|ions|ing)|pending|"
    r"in progress|review|evaluation|trial|pilot|analysis|decision makers?|contract sent|follow up|on hold|interested|"
    r"engaged|connected|opportunity|mql|sql|appointmentscheduled|qualifiedtobuy|presentationscheduled|"
    r"decisionmakerboughtin|contractsent)\b"
)
# "Trial ended" and "No longer interested" hold an open word, but are not known to be open.
_TURNS_IT = re.compile(r"\b(no|not|never|ended|over|dormant|stale|stalled|recycled|former|gone|missed|lapsed|bad)\b")


class Listed(NamedTuple):
    """The statuses that the caller has decided."""

    won: Sequence[str] = ()
    lost: Sequence[str] = ()
    open: Sequence[str] = ()


def _is_known_open(status: str) -> bool:
    return bool(_KNOWN_OPEN.search(status)) and not _TURNS_IT.search(status.replace("not contacted", ""))


def outcomes_of(statuses: Iterable[str], listed: Listed, notes: list[str]) -> dict[str, str]:
    """Whether each status is won, lost, open or missing. What had to be assumed is added to `notes`."""
    given: dict[str, str] = {}
    for outcome, names in listed._asdict().items():
        for key in map(fold, names):
            if given.setdefault(key, outcome) != outcome:
                raise ToolError(f"{key!r} cannot be in both {given[key]}_statuses and {outcome}_statuses.")
    known = _USUAL | given
    outcomes = {status: known.get(fold(status), "open") if status else "missing" for status in statuses}
    assumed = [status for status in outcomes if status and fold(status) not in known]
    if final := [status for status in assumed if _SOUNDS_FINAL.search(fold(status))]:
        raise ToolError(
            f"Cannot tell whether these statuses are won, lost or open: {quoted(final)}. "
            "Put each in won_statuses, lost_statuses or open_statuses."
        )
    if unknown := [status for status in assumed if not _is_known_open(fold(status))]:
        notes.append(
            f"These statuses are not known, and count as open: {quoted(unknown)}. "
            "If one is final, put it in won_statuses or lost_statuses."
        )
    if unused := sorted(given.keys() - set(map(fold, outcomes))):
        notes.append(f"No lead has the status {quoted(unused)}.")
    return outcomes
