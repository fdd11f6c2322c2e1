"""However a stream is cut into chunks, the events are those that a plain reading of the standard gives."""

from agent_core.wire.sse import EventParser

SEEDS = [
    b'\x03data: {"a":1}\n\n: ping\n\nevent: x\ndata: one\ndata: two\n\ndata: [DONE]\n\n',
    b'\x01data:{"a":1}\r\n\r\nid: 4\r\ndata: last',
    b"\x02\xef\xbb\xbfdata: first\n\ndata: second\r\rdata: third\r\r",
]


def expected(stream):
    events, lines = [], []
    for line in [*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""]:
        if line.startswith(b"data:"):
            lines.append(line[5:].strip())
        elif not line:
            events.append(b"\n".join(lines))
            lines = []
    return [event for event in events[: [*events, b"[DONE]"].index(b"[DONE]")] if event]


def check(data):
    size, stream = sum(data[:1]) or 1, data[1:]
    parser = EventParser()
    events = [event for start in range(0, len(stream), size) for event in parser.feed(stream[start : start + size])]
    assert events + parser.finish() == expected(stream)
