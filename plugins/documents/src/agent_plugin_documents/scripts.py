"""Raised and lowered text. Flattened, 10³ would read as 103."""

_PLAIN = "0123456789+-−=()"
_RAISED = str.maketrans(_PLAIN, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")


def scripted(text: str, *, raised: bool) -> str:
    """Digits and their signs take the characters that Unicode has for them. The "st" of "1st" stays as it is."""
    if not any(character.isdigit() for character in text) and text.strip(_PLAIN + " "):
        return text
    return text.translate(_RAISED if raised else _LOWERED)
