"""Turning any provider's error into a `ProviderError` that says what to do."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

import orjson

from .._base.errors import FailureKind, ProviderError

UNREADABLE = (orjson.JSONDecodeError, KeyError, TypeError, AttributeError, IndexError)  # from a misshapen reply
_OVERFLOW = (
    r"context.{0,20}(length|window|size|limit)|(prompt|input|request|messages?) (is |are )?too (long|large)"
    r"|input.{0,40}exceeds?|exceeds?.{0,40}(permitted|allowed|maximum).{0,20}(length|tokens)|too many (input )?tokens"
    r"|reduce the length|maximum prompt length|range of input length|\brequest_too_large|exceeded model token limit"
    r"|prompt exceeds max|token count.{0,20}exceeds the|token limit exceeded|configured context size|body exceeds \d+"
    r"|max_new_tokens. must be <="
)
_NOT_OVERFLOW = r"string too long\. expected a string with maximum length \d\d\b|image.{0,30}exceeds?|output tokens for"
_QUOTA = (
    r"insufficient.(quota|balance|credits|funds)|credit balance|billing_(hard_limit|error|not_active)|out of budget"
    r"|reached your specified .{0,20}usage limits|usage.?limit.?(error|reached|exceeded)|spending limit|^\S+ 1308\b"
    r"|perday|limit: 0\b|free-models-per-day|per day limit exceeded|exceeded_current_quota|arrearage"
    r"|have any credits|key limit exceeded"
)
_THROTTLED = r"rate_limit|throttling|too many tokens, please wait|rate increased too quickly|capacity_exceeded"
_POLICY = (
    r"(bio|cyber)_policy|policy_violation|content_filter|content (management|filtering) policy|data_inspection_failed"
    r"|(input|prompt) was flagged|content exists risk"
)
_BAD_KEY = r"authentication_error|invalid_api_key|api key not valid|incorrect api key"
_GARBLED_CALL = r"tool_use_failed|output_parse_failed|error parsing tool call|malformed_function_call"
_FINAL_IN_A_STREAM = r"invalid_|image_|data_residency|not_found_error|permission_error"
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_REMEDIES: dict[FailureKind, str] = {
    "auth": " Check the API key (-k, or the provider's key variable) and that it may use this model.",
    "quota": " Check the account's credit, or use another model.",
    "overflow": " The conversation is too long for the model: compact it or start a new one.",
    "refusal": " Rephrase the request, or use another model.",
}


def failure_of(status: int, body: Any, headers: Mapping[str, str], host: str) -> ProviderError:
    """The error to raise for a server's refusal, with its kind, its remedy and how long to wait.

    Args:
        status: The HTTP status. For an error inside a stream, give 200.
        body: The reply's bytes, its parsed JSON, or text.
        headers: The reply's headers, for `Retry-After`.
        host: Who answered, for the message.
    """
    if isinstance(body, bytes):
        try:
            body = orjson.loads(body)
        except orjson.JSONDecodeError:
            body = re.sub(r"<[^<>]*>", " ", body.decode(errors="replace"))
    error = body[0] if isinstance(body, list) and body else body
    error = (error.get("error") or error) if isinstance(error, dict) else error
    message, labels, details = str(error), "", ""
    if isinstance(error, dict):
        message = str(error.get("message") or error.get("detail") or error)
        if (parameter := error.get("param")) and str(parameter) not in message:
            message = f"{message.rstrip('.')} ({parameter})"
        if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):  # OpenRouter's upstream
            message = f"{message}: {metadata['raw']}"
        labels = f"{error.get('type')} {error.get('code')}"
        details = str(error.get("details") or "")  # where Google names the quota and the wait
        if status == 200 and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
            status = int(error["code"])
    wait = retry_after(headers)
    wait = _stated_wait(f"{details} {message}") if wait is None else wait
    message = " ".join(message.split())[:600].rstrip(".") or "no details"
    kind = _kind(status, f"{labels} {message} {details}".lower())
    if status == 400 and message == "no details" and host.startswith("api.cerebras.ai"):
        kind = "overflow"  # which it reports with no body
    remedy = _REMEDIES.get(kind, "")
    if status == 404 or 300 <= status < 400:
        remedy = " Check the model's name and the base URL."
    said = "reported an error" if status == 200 else f"answered HTTP {status}"
    if status == 200 and kind == "unavailable" and "overloaded" in f"{labels} {message}".lower():
        status = 529  # which is waited out for longer
    return ProviderError(f"{host} {said}: {message}.{remedy}", kind, status=status, retry_after=wait)


def unreadable(host: str, error: Exception) -> ProviderError:
    return ProviderError(f"{host} sent a reply that cannot be read ({error}).", "unavailable")


def _kind(status: int, text: str) -> FailureKind:
    if status == 402 or re.search(_QUOTA, text):
        return "quota"
    if (sizes := re.search(r"limit:? (\d{1,9}), requested:? (\d{1,9})", text)) and int(sizes[2]) > int(sizes[1]):
        return "overflow"  # more than a whole minute's allowance, so waiting cannot help
    if status == 429 or re.search(_THROTTLED, text):  # before overflow: these speak of tokens too
        return "rate_limit"
    if re.search(_POLICY, text):
        return "refusal"
    if re.search(_GARBLED_CALL, text):
        return "no_answer"
    if status in (401, 403) or re.search(_BAD_KEY, text):
        return "auth"
    if status == 413 or (re.search(_OVERFLOW, text) and not re.search(_NOT_OVERFLOW, text)):
        return "overflow"
    if status >= 500 or status in (408, 409) or (status == 200 and not re.search(_FINAL_IN_A_STREAM, text)):
        return "unavailable"
    return "invalid"


def _stated_wait(text: str) -> float | None:
    """From words such as "try again in 1m20.4s" or "retry after 7 seconds", or Google's `retryDelay`."""
    part = r"(\d{1,6}(?:\.\d+)?) ?(ms|h|m|s)"
    text = text.lower().replace("millisecond", "ms")
    found = re.search(rf"(?:(?:try again|retry) (?:in|after) |retrydelay\W+)((?:{part})+)", text)
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(part, found[1])) if found else None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a number or a date."""
    from email.utils import parsedate_to_datetime

    if (milliseconds := headers.get("Retry-After-Ms", "")).isdecimal():
        return int(milliseconds) / 1000
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
