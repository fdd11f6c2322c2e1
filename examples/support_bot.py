"""A support bot that remembers each customer from one conversation to the next.

python support_bot.py CUSTOMER "MESSAGE"

It uses the model that the `agent` command is set up with.
"""

import sys

from agent_core import Agent, AgentError, Session, ToolError, printable

ORDERS = {"ann": {"A-100": "shipped on Monday"}, "bob": {"B-200": "waiting for stock"}}


def order_status(session: Session, order_id: str) -> str:
    """Look up one of this customer's orders."""
    orders = ORDERS.get(session.user, {})  # the session says who is asking, never the model
    if order_id not in orders:
        raise ToolError(f"This customer has no order {order_id}. Their orders: {', '.join(orders) or 'none'}.")
    return orders[order_id]


bot = Agent(
    name="support",
    system_prompt="You are a shop's support agent. Be brief. Save a customer's lasting preferences with memory_add.",
    tools=[order_status],
    plugins=["memory"],
    allow_permissions=["memory_add"],
    context_files=False,
)

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(printable(bot.run_sync(sys.argv[2], user=sys.argv[1]).text))
    except AgentError as error:
        sys.exit(str(error))
