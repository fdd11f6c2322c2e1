"""A shopping assistant for an AG-UI front end, with shared state and an approval.

Serve it with `agent serve examples/agui_server.py:agent`, or mount it in an application of your own, as `site` does:
`uvicorn --factory examples.agui_server:site`.
"""

from agent_core import Agent, Session, tool
from agent_plugin_serve import create_app, shared_state
from starlette.applications import Starlette
from starlette.routing import Mount


def add_to_cart(session: Session, item: str) -> str:
    """Put an item in the cart."""
    cart = shared_state(session).setdefault("cart", [])
    cart.append(item)
    return f"The cart holds: {', '.join(cart)}"


@tool(needs_approval=True)
def place_order(session: Session) -> str:
    """Order what is in the cart."""
    return f"Ordered: {', '.join(shared_state(session).pop('cart', [])) or 'nothing'}"


agent = Agent(name="shop", description="Fills a cart and orders it.", tools=[add_to_cart, place_order])


def site() -> Starlette:
    """The agent below /shop. Set AGENT_SERVE_TOKEN to choose its token."""
    served = create_app(agent)
    return Starlette(routes=[Mount("/shop", served)], lifespan=served.router.lifespan_context)
