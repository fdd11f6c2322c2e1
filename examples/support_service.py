"""A support service for many customers, on any number of processes that share one PostgreSQL database.

    export AGENT_DATABASE_URL=postgresql://USER:PASSWORD@HOST/shop STAFF_TOKEN=choose-one
    uvicorn support_service:app --workers 2
    curl localhost:8000/chats/1 -H 'X-User: ada' --json '{"text": "Refund the 90 dollars of order 17"}'

It trusts `X-User`, so put it behind the gateway that signs customers in.
"""

import json
import os
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from agent_core import Agent, Approval, ConfigError, Conflict, ToolContext, in_thread, pause_for_approval, to_json, tool
from agent_plugin_postgres import Postgres, PostgresStore
from agent_plugin_sessions import Catalog
from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

db = Postgres(os.environ["AGENT_DATABASE_URL"])
db.migrate("shop", ["CREATE TABLE refunds (customer TEXT, order_id TEXT, cents INT)"])
store = PostgresStore(db)


@dataclass
class Shop:
    customer: str
    most_credit: int = 500

    async def pay(self, order: str, cents: int) -> str:
        await in_thread(db.rows, "INSERT INTO refunds VALUES (?, ?, ?)", (self.customer, order, cents))
        return f"Refunded {cents} cents."


class Answer(BaseModel):
    text: str
    credit: int = 0


@tool(needs_approval=lambda arguments: arguments["cents"] > 5000, finish_on_cancel=True)
async def refund(context: ToolContext[Shop], order: str, cents: int) -> str:
    """Refund an order."""
    return await context.deps.pay(order, cents)


def no_card_numbers(text: str) -> str | None:
    return "It holds a card number." if re.search(r"(\d[ -]?){16}", text) else None


def sane_amount(context: ToolContext[Shop]) -> str | None:
    return None if 0 < int(context.call.arguments.get("cents", 1)) <= 100_000 else "Refund 1 to 100,000 cents."


def affordable(answer: Answer, shop: Shop) -> str | None:
    return f"Offer at most {shop.most_credit} cents of credit." if answer.credit > shop.most_credit else None


billing = Agent(name="billing", description="Refunds.", instructions="You refund.", deps_type=Shop, tools=[refund])
front = Agent(
    deps_type=Shop,
    instructions=lambda shop: f"You help {shop.customer}.",
    temperature=0.2,
    output_type=Answer,
    output_validators=[affordable],
    handoffs=[billing],
    input_guards=[no_card_numbers],
    output_guards=[no_card_numbers],
    tool_guards=[sane_amount],
    approver=pause_for_approval,
    store=store,
)
app = FastAPI()
User = Annotated[str, Header(alias="X-User")]
Text = Annotated[str, Body(embed=True, min_length=1)]


def staff(x_staff_token: Annotated[str, Header()]) -> None:
    if not secrets.compare_digest(x_staff_token.encode(), os.environ["STAFF_TOKEN"].encode()):
        raise HTTPException(403)


@app.exception_handler(Conflict)
@app.exception_handler(ConfigError)
def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, Conflict) else 400)


@app.post("/chats/{chat}")
async def say(chat: str, user: User, text: Text) -> Any:
    return to_json(await front.run(text, deps=Shop(user), id=chat, user=user, wait=30))


@app.post("/chats/{chat}/stream")
async def stream(chat: str, user: User, text: Text) -> StreamingResponse:
    async def lines() -> AsyncIterator[str]:
        async for event in front.stream(text, deps=Shop(user), id=chat, user=user, wait=30):
            yield json.dumps(event.to_json()) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@app.post("/chats/{chat}/answers", dependencies=[Depends(staff)])
async def answer(chat: str, user: User, answers: dict[str, bool | int]) -> Any:
    """By call id: true, false, or another amount. With none, it finishes a turn that a crash cut off."""
    given = {id: it if isinstance(it, bool) else Approval(True, arguments={"cents": it}) for id, it in answers.items()}
    return to_json(await front.resume(given, deps=Shop(user), id=chat, user=user))


@app.get("/chats/{chat}")
async def history(chat: str, user: User) -> Any:
    async with front.session(chat, deps=Shop(user), user=user) as session:
        return to_json({"messages": session.messages, "pending": session.pending})


@app.get("/chats")
def chats(user: User, search: str = "") -> Any:
    catalog = Catalog(store, user)
    return to_json([hit.conversation for hit in catalog.search(search)] if search else catalog.recent())


@app.delete("/chats/{chat}")
def forget(chat: str, user: User) -> None:
    Catalog(store, user).remove(chat)
