"""Why a document is refused."""

DAMAGED = "it is damaged, or is not what its name says. Open it in its own program and save it again"
ENCRYPTED = "it is encrypted. Save a copy without the password"


class Unreadable(Exception):
    """Its text completes the sentence "Cannot read NAME: ..."."""
