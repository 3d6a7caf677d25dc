import json
import socket

import pytest

from nava.domain import events as e
from tests import chat_server as chat
from tests.chat_server import delta, error, says, stream
from tests.rig import outcomes, outputs, wait_for

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}


def test_a_conversation_is_sent_whole_and_usage_adds_up(rig, server, monkeypatch):
    monkeypatch.setenv("NAVA_API_KEY", "made-up-key\n")
    rig.put({"AGENTS.md": "\ufeffUse tabs.\r\n"})
    reply = chat.calls(("file_write", {"path": "a", "content": "é\u2028"}))
    state = rig.run(**server.plays(reply, says("All\ndone.")))
    assert (state.answer, rig.text("a")) == ("All\ndone.", "é\u2028")
    assert (state.spent.usage.input_tokens, state.spent.usage.output_tokens) == (200, 20)
    first, second = server.requests
    assert second["messages"][:2] == first["messages"]
    assert [message["role"] for message in second["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert "AGENTS.md\nUse tabs.\n" in first["messages"][0]["content"]
    assert first["tools"][0]["function"]["parameters"]["required"] == ["path"]
    assert server.headers[0]["authorization"] == "Bearer made-up-key"


def test_text_is_shown_before_the_reply_is_complete(rig, server):
    shown = []
    pieces = [chat.sse(delta(content="Early\n")), lambda: wait_for(lambda: shown), *says("late")[2]]
    with rig.start("run", "x", *server.flags((200, EVENTS, pieces))) as process:
        shown.append(wait_for(lambda: process.stderr.readline() == "Early\n"))
        assert process.communicate()[0] == "Early\nlate\n"


def whole_call(name, **fields):
    return {
        "function": {"name": "file_write", "arguments": {"path": name, "content": ""}},
        **fields,
    }


@pytest.mark.parametrize(
    "response",
    [
        (
            200,
            JSON,
            [
                json.dumps(
                    {"choices": [{"message": {"tool_calls": [whole_call("a"), whole_call("b")]}}]}
                )
            ],
        ),
        stream(*(delta(tool_calls=[whole_call(name, index=0, id=name)]) for name in "ab")),
        stream(delta(tool_calls=[whole_call("a", index=0), whole_call("b", index=1)])),
        stream(delta(tool_calls=[whole_call("a"), whole_call("b")])),
        stream(
            delta(tool_calls=[whole_call("a", index=0, id="x"), whole_call("b", index=1, id="x")])
        ),
    ],
    ids=["not streamed", "one index", "no ids", "no ids or indexes", "one id"],
)
def test_the_ways_in_which_servers_differ(rig, server, response):
    assert rig.run(**server.plays(response, says("Done."))).status == "done"
    assert set(rig.tree()) == {"a", "b"}


def test_reasoning_and_signatures_go_back_to_the_server(rig, server):
    signed = whole_call("a", index=0, id="x", extra_content={"google": {"thought_signature": "s"}})
    rig.run(
        **server.plays(
            stream(delta(reasoning_content="Hm."), delta(tool_calls=[signed])), says("Ok")
        )
    )
    sent = server.requests[1]["messages"][2]
    assert sent["reasoning_content"] == "Hm."
    assert sent["tool_calls"][0]["extra_content"] == signed["extra_content"]


@pytest.mark.long
def test_failures_that_may_pass_are_retried_and_each_is_recorded(rig, server):
    model = server.plays(
        error(429, "slow down", retry_after_ms="20"),
        error(503, "busy", retry_after="0.01"),
        (200, EVENTS, [chat.sse(delta(content="half")), None]),
        says("Whole."),
    )
    assert rig.run(**model).answer == "Whole."
    failures = [event for event in rig.events() if isinstance(event, e.ModelFailed)]
    assert [failure.retry_after_s for failure in failures] == [0.02, 0.01, 0]
    assert sum(isinstance(event, e.ModelRequested) for event in rig.events()) == 4


def test_retries_end(rig, server):
    state = rig.run(**server.plays(*[error(500, "broken", retry_after_ms="1")] * 9))
    assert (state.status, len(server.requests)) == ("failed", 5)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, "Incorrect key: made-up-key"), "Check the key in NAVA_API_KEY"),
        (error(404, "model m not found"), "has the model 'm'"),
        (error(400, "context is too long"), "400: context is too long"),
        ((200, {"content-type": "text/html"}, ["<html>Welcome</html>"]), "Check --base-url"),
        (stream("{not json"), "cannot be used"),
        (stream("[1]"), "cannot be used"),
        (stream({"choices": [{"delta": {"content": 7}}]}), "expected text"),
        (stream("[" * 100_000), "cannot be used"),
        (stream(*[delta(content="x" * 500_000)] * 9), "longer than the limit"),
        ((200, EVENTS, ["data: " + "x" * 17_000_000]), "limit"),
        ((200, JSON, [" " * 17_000_000]), "larger than the limit"),
        (chat.calls(*[("file_list", {})] * 129), "more than 128"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_that_will_not_pass_is_explained(rig, server, monkeypatch, response, message):
    monkeypatch.setenv("NAVA_API_KEY", "made-up-key")
    state = rig.run(**server.plays(response))
    assert (state.status, len(server.requests)) == ("failed", 1)
    assert message in state.reason
    assert "made-up-key" not in repr(rig.events())


def test_a_wrong_address_fails_at_once(rig):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        failed = rig.cli("run", "x", "--model", "compat:m", "--base-url", url, code=1)
    assert f"Cannot reach {url}" in failed.stderr


def test_a_key_for_another_service_is_not_sent(rig, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    rig.run(**server.plays(says("Hi.")))
    assert "authorization" not in server.headers[0]


def test_broken_and_cut_off_calls_never_run_and_go_back_for_repair(rig, server):
    model = server.plays(
        chat.calls(("file_write", '{"path": "a", "content": '), ("file_list", "[1]")),
        chat.calls(("file_write", {"path": "a", "content": "half"}), finish="length"),
        chat.calls(("file_write", '{"path": "b", "content": "ha'), finish="length"),
        chat.calls(("file_write", '{"path": "a", "content": "\\ud800"}')),
        says("Done."),
    )
    state = rig.run(**model)
    assert (state.status, outcomes(state), rig.tree()) == ("done", ["denied"] * 5, {})
    assert all("cut off" in each for each in outputs(state)[2:4])


def test_an_empty_or_cut_off_answer_is_not_taken_for_the_end(rig, server):
    assert (
        rig.run(**server.plays(says(""), says("Ha", "length"), says("Whole."))).answer == "Whole."
    )
    assert rig.run(**server.plays(*[says("")] * 3)).status == "failed"


@pytest.mark.parametrize(("reason", "attempts"), [("content_filter", 1), ("abort", 2)])
def test_a_reply_that_the_server_broke_off_is_no_answer(rig, server, reason, attempts):
    state = rig.run(**server.plays(says("I have fixed the", finish=reason), says("Whole.")))
    assert (state.answer, len(server.requests)) == ("Whole." * (attempts - 1), attempts)


def test_a_failed_attempt_counts_against_the_budget(rig, server):
    cut = (200, EVENTS, [chat.sse({"usage": {"prompt_tokens": 5000, "completion_tokens": 1}})])
    state = rig.run(**server.plays(cut), settings={"budget": {"max_tokens": 1000}})
    assert (state.status, state.spent.tokens) == ("stopped", 5001)


def test_a_whole_reply_stands_whatever_follows_it(rig, server):
    ended = []
    for after in (None, lambda: wait_for(lambda: ended)):
        pieces = ["event: ping\ndata: ping\n\n", *says("Whole.")[2], after]
        assert rig.run(**server.plays((200, EVENTS, pieces))).answer == "Whole."
    ended.append(True)
    assert len(server.requests) == 2


def test_a_lasting_error_inside_a_stream_is_reported_and_not_retried(rig, server):
    refusal = stream({"object": "error", "message": "too long", "code": 400})
    assert "too long" in rig.run(**server.plays(refusal)).reason
