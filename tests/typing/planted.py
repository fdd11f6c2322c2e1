"""A user's program. A type checker must report each line that is marked, and no other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, assert_type

from agent_core import Agent, Approval, RunResult, ToolContext, tool
from pydantic import BaseModel


@dataclass
class Shop:
    name: str

    async def pay(self, order: str, cents: int) -> str:
        return f"{order}: {cents}"

    @tool
    def stock(self, item: str) -> int:
        return len(item)


class Answer(BaseModel):
    text: str


@tool(needs_approval=lambda arguments: arguments["cents"] > 5000)
async def refund(context: ToolContext[Shop], order: str, cents: int) -> str:
    await context.deps.repay(order, cents)  # mistake
    await context.deps.pay(cents, order)  # mistake
    return await context.deps.pay(order, cents)


@tool
def double(number: int) -> int:
    return 2 * number


def on_topic(text: str) -> str | None:
    return None if "order" in text else "Off topic."


def is_rude(text: str) -> bool:
    return "!" in text


def names_the_shop(answer: Answer, shop: Shop) -> str | None:
    return None if shop.name in answer.text else "Name the shop."


billing = Agent("gpt-5.5", name="billing", description="Refunds.", deps_type=Shop, tools=[refund, double, on_topic])
front = Agent(
    "gpt-5.5",
    deps_type=Shop,
    output_type=Answer,
    instructions=lambda shop: f"You work for {shop.name}.",
    tools=[billing],
    handoffs=[billing, Agent(name="plain")],
    input_guards=[on_topic],
    output_validators=[names_the_shop],
    tool_guards=[lambda context: None if context.deps.name else "Closed."],
)
TOOLS = [refund, double]
Agent(tools=TOOLS)
for_text = Agent(deps_type=str, instructions=Path("rules.md"))

Agent(deps_type=Shop, instructions=lambda shop: shop.title)  # mistake
Agent(deps_type=Shop, handoffs=[for_text])  # mistake
Agent(deps_type=Shop, output_type=int, output_validators=[names_the_shop])  # mistake
Agent(input_guards=[is_rude])  # mistake
Agent(temperature="warm")  # mistake
Agent(tools=["refund"])  # mistake
tool(needs_approval="large")  # mistake
double("2")  # mistake
double(2).upper()  # mistake
Shop("Acme").stock(7)  # mistake
Approval(True, scope="forever")  # mistake


async def serve(shop: Shop) -> None:
    result = await front.run("My order", deps=shop, id="chat", user="ann")
    assert_type(result, RunResult[Answer])
    assert_type(shop.stock("hat"), int)
    assert_type((await front.run("Count", deps=shop, output_type=list[int])).output, list[int])
    assert_type((await front.resume({"call": True}, id="chat", deps=shop)).output, Answer)
    assert_type(Agent().run_sync("Go", output_type=Answer).output, Answer)
    await Agent().run("Go", output_type=Answer | None, history=result.messages, max_steps=3)
    await Agent().run("Go", output_type=Literal["yes", "no"])
    await Agent(output_type={"type": "integer"}).run("Go")
    print(result.output.txt)  # mistake
    await front.run("My order")  # mistake
    await front.run("My order", deps="Acme")  # mistake
    await front.run("My order", deps=shop, user=7)  # mistake
    await front.run("My order", deps=shop, history="Earlier")  # mistake
    await front.resume({"call": True}, deps=shop)  # mistake
    front.stream("My order", deps=7)  # mistake
    async with front.session(deps=shop) as session:
        print((await session.run("My order")).output.txt)  # mistake
        print(session.deps.title)  # mistake
