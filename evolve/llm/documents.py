"""Brings every form of answer into that of a chat completion in one piece, trusting nothing about it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evolve.llm.transport import Dropped

Document = dict[str, Any]

_STREAM = re.compile(r"\s*(data|event|id|retry|error|):")
_REASONING = ("reasoning_content", "reasoning")


def completion(body: str) -> Document:
    """The answer, whether it was streamed or came through the Responses API. Raises `Dropped` for half a stream."""
    body = body.removeprefix("\ufeff")
    document = _joined(body) if _STREAM.match(body) else parse(body)
    return _from_responses(document) if "output" in document and "choices" not in document else document


def parse(body: str) -> Document:
    """A JSON object, which Google wraps in a list. Anything else gives an empty one."""
    try:
        document = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return {}
    return first(document) if isinstance(document, list) else mapping(document)


def mapping(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def first(values: Any) -> Document:
    return mapping(values[0]) if isinstance(values, list) and values else {}


def text_of(content: Any) -> str:
    """The text of a message's content, without the parts that are marked as thoughts."""
    if isinstance(content, list):
        parts = (mapping(part).get("text", part) for part in content if not _is_thought(mapping(part)))
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def reasoning_of(message: Document) -> str:
    return next(filter(None, (text_of(message.get(name)) for name in _REASONING)), "")


def _is_thought(part: Document) -> bool:
    return bool(part.get("thought")) or part.get("type") in ("thinking", "reasoning", "reasoning_text")


def _joined(body: str) -> Document:
    text: list[str] = []
    reasoning: list[str] = []
    whole: Document = {}
    choice: Document = {}
    for event in _events(body):
        if event is None:
            break
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            response = mapping(event.get("response"))
            streamed = [{"type": "message", "content": text}]
            status = event["type"].removeprefix("response.")
            return {"status": status, **response, "output": response.get("output") or streamed}
        if event.get("type") == "response.output_text.delta":
            text.append(text_of(event.get("delta")))
        part = first(event.get("choices"))
        delta = mapping(part.get("delta") or part.get("message"))
        text.append(text_of(delta.get("content") or part.get("text")))
        reasoning.append(reasoning_of(delta))
        choice |= {name: part[name] for name in ("finish_reason", "native_finish_reason", "error") if part.get(name)}
        if usage := event.get("usage") or part.get("usage") or mapping(event.get("x_groq")).get("usage"):
            whole["usage"] = usage
        if event.get("error") or "error" in (event.get("type"), event.get("object")):
            choice["error"] = event.get("error") or event
    else:
        if not choice:
            raise Dropped("the stream ended before the reply did")
    message = {"role": "assistant", "content": "".join(text), "reasoning_content": "".join(reasoning)}
    return whole | {"choices": [{"message": message, **choice}], "streamed": True}


def _events(body: str) -> Iterator[Document | None]:
    """The server-sent events in a body. `None` stands for the mark at their end."""
    data, is_error = "", False
    for line in re.split(r"\r\n|\r|\n", body):
        field, _, value = line.partition(":")
        is_error = is_error or field == "error" or (field, value.strip()) == ("event", "error")
        if field not in ("data", "error"):
            continue
        if not data and value.strip() == "[DONE]":
            yield None
        # An event's data may span lines. One that never parses leaves a gap in the reply, so nothing after it is read.
        elif event := parse(data := (data + value).strip()):
            yield {"error": event.get("error", event)} if is_error else event
            data, is_error = "", False
        elif data == "{}":
            data = ""
        elif len(data) > 2**20:
            return


def _from_responses(response: Document) -> Document:
    items = map(mapping, response["output"] if isinstance(response["output"], list) else ())
    messages = [item for item in items if item.get("type") == "message" and item.get("phase") != "commentary"]
    status = response.get("status")
    ending = mapping(response.get("incomplete_details")).get("reason") or status
    choice = {
        "message": {"role": "assistant", "content": "".join(text_of(item.get("content")) for item in messages)},
        "finish_reason": "stop" if ending == "completed" else "length" if ending == "max_output_tokens" else ending,
        "error": response.get("error"),
    }
    usage = mapping(response.get("usage"))
    renamed = {name.replace("input_", "prompt_").replace("output_", "completion_"): usage[name] for name in usage}
    return {"choices": [choice], "usage": renamed}
