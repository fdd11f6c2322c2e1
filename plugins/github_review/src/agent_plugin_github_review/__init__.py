"""Reviews a pull request when GitHub's webhook says that it is ready."""

from __future__ import annotations

from collections.abc import Iterator

from agent_core import EntryKind, Flag, Session, Setting, Subcommand, hookimpl

REVIEW_TOOLS = ("read", "grep", "find")


# marks a review's conversation: {"repository", "number", "commit"}
REVIEW_ENTRY = EntryKind("github_review")


GITHUB_WEBHOOK_ADDR = Setting("github_webhook_addr", str, "127.0.0.1:3081", "Where `agent github-review` listens.")
GITHUB_WEBHOOK_REPO = Setting("github_webhook_repo", list, None, "Review only these repositories, each as OWNER/NAME.")
GITHUB_WEBHOOK_SECRET_SETTING = Setting(
    "github_webhook_secret",
    str,
    "",
    "The webhook's secret.",
    env=("GITHUB_WEBHOOK_SECRET", "PIGO_GITHUB_WEBHOOK_SECRET"),
    secret=True,
)
GITHUB_WEBHOOK_SECRET_ENV = Setting(
    "github_webhook_secret_env", str, "", "Another variable that holds the webhook's secret."
)
GITHUB_REVIEW_TOKEN = Setting(
    "github_review_token", str, "", "A GitHub token; GITHUB_TOKEN or GH_TOKEN by default.", secret=True
)
GITHUB_REVIEW_POST = Setting("github_review_post", bool, False, "Submit each review to its pull request.")
GITHUB_API_URL_SETTING = Setting(
    "github_api_url", str, "https://api.github.com", "GitHub's API.", env=("GITHUB_API_URL",)
)


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [
        GITHUB_WEBHOOK_ADDR,
        GITHUB_WEBHOOK_REPO,
        GITHUB_WEBHOOK_SECRET_SETTING,
        GITHUB_WEBHOOK_SECRET_ENV,
        GITHUB_REVIEW_TOKEN,
        GITHUB_REVIEW_POST,
        GITHUB_API_URL_SETTING,
    ]


@hookimpl
def register_cli() -> list[Flag | Subcommand]:
    about = "Review pull requests as GitHub's webhook announces them."
    return [
        Subcommand("github-review", f"{__name__}.cli:github_review", about),
        Flag("--github-review", subcommand="github-review", help=about),
        Flag("--github-webhook-addr", "github_webhook_addr", metavar="HOST:PORT"),
        Flag("--github-webhook-repo", "github_webhook_repo", metavar="OWNER/NAME"),
        Flag("--github-webhook-secret-env", "github_webhook_secret_env", metavar="NAME"),
    ]


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    """A review holds a stranger's text, so it gains no tools, notes or retrieval by being resumed at a terminal."""
    if not (session.resumed and session.entries(REVIEW_ENTRY)):
        yield
        return
    notes = f"read({session.project / '.agent/notes'})"
    lift = session.restrict(notes, allow=REVIEW_TOOLS, reason="a review may only read the code")
    if retrieves := "rag" in session.agent.plugins and session.settings["rag_enabled"]:
        session.settings["rag_enabled"] = False
    yield
    lift()
    if retrieves:
        session.settings["rag_enabled"] = True


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [REVIEW_ENTRY]
