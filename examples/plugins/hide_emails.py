"""wrap_model: no e-mail address in a message's text is sent to the model. The log keeps the original."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_core import Message, Request, hookimpl

EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")


@hookimpl(trylast=True)  # innermost, so that it also sees what other middleware adds
async def wrap_model(request: Request, proceed: Callable[[Request], Awaitable[Message]]) -> Message:
    messages = [replace(message, text=EMAIL.sub("[address]", message.text)) for message in request.messages]
    return await proceed(replace(request, messages=messages))
