import pytest
from agent_core.wire.sse import EventParser


@pytest.mark.parametrize("size", [1, 2, 1000])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_stream_may_have_a_bom_and_any_line_ending(size, ending):
    stream, parser = b"\xef\xbb\xbfdata: a\ndata: b\n\ndata: c\n\n".replace(b"\n", ending), EventParser()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [event for chunk in chunks for event in parser.feed(chunk)] == [b"a\nb", b"c"]
