"""Refunds: small ones are paid at once, and large ones wait for a person, for as long as it takes. Needs no model.

agent workflow run approval_workflow.py '{"order": "A-100", "amount": 250}' --thread refund-1
agent workflow resume approval_workflow.py refund-1 --answer yes

The same as a durable job:

agent jobs submit -t approval_workflow.py '{"order": "A-100", "amount": 250}' --id refund-2 --background --wait
agent jobs approve refund-2 --background --wait
"""

from agent_core import Approval, tool
from agent_plugin_workflows import END, START, Graph, SqliteCheckpointer, interrupt
from pydantic import BaseModel, Field

LIMIT = 100


class Refund(BaseModel):
    order: str
    amount: float = Field(gt=0)
    approved: bool = False
    outcome: str = ""


def review(refund: Refund) -> dict[str, object]:
    if refund.amount <= LIMIT:
        return {"approved": True}
    answer = interrupt(f"Refund {refund.amount:.2f} for the order {refund.order}?")
    return {"approved": Approval.of(answer).allowed}


@tool  # not idempotent, so a crash never makes it pay twice
def pay(order: str, amount: float) -> str:
    """Pay a refund."""
    with open("refunds.log", "a") as ledger:
        print(repr(order), amount, file=ledger)
    return f"paid {amount:.2f}"


graph = Graph(Refund, name="refund")
graph.add_node(review)
graph.add_node(pay, output="outcome")
graph.add_node("decline", lambda refund: {"outcome": "declined"})
graph.add_edge(START, "review")
graph.add_conditional_edges("review", lambda refund: refund.approved, {True: "pay", False: "decline"})
graph.add_edge("pay", END)
graph.add_edge("decline", END)
app = graph.compile(SqliteCheckpointer())

if __name__ == "__main__":
    print(app.draw(), __doc__, sep="\n\n")
