"""register_services: an approver for unattended runs, which allows changes to Markdown files and nothing else."""

from agent_core import Approval, ApprovalRequest, Approver, Service, hookimpl


def approve(request: ApprovalRequest) -> Approval:
    only_markdown = all(each.kind == "write" and each.target.endswith(".md") for each in request.effects)
    ordinary = set(request.reasons) == {"no rule covers it"}
    return Approval(only_markdown and ordinary, reason="only Markdown files may change")


@hookimpl
def register_services() -> list[Service]:
    return [Service(Approver, lambda agent: approve)]
