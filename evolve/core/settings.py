"""How a run was launched. Stored with it, so that it resumes the same way."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

Text = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
Seconds = Annotated[float, Field(gt=0, le=1e8)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

KEY_VARIABLE = "OPENAI_API_KEY"
REPLY_TOKENS = 16384
_CACHE_WRITE = 1.25  # times the input price, at Anthropic and OpenAI
_OF_SERVERS = ("base_url", "max_tokens", "temperature", "body", "api", "stream")
_OWN_FIELDS = re.compile(r"model|messages|input|stream|n|best_of|max_?(\w+_?)?tokens|n(um)?_predict", re.I)


class Section(BaseModel):
    """A table of settings that never changes, and in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _check_body(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in filter(_OWN_FIELDS.fullmatch, body):
        raise ValueError(
            f"{name!r} cannot be set here, since the caps rely on it. Use the model's keys name, max_tokens and stream"
        )
    return body


class Model(Section):
    """A model on a server, or behind a coding agent. If it has the agent's own name, the agent chooses the model."""

    name: Text
    agent: Literal["claude", "codex", "gemini", "opencode"] | None = None
    base_url: Text | None = None
    key_variable: Text = KEY_VARIABLE
    invents: bool = True
    implements: bool = True
    max_tokens: int = Field(REPLY_TOKENS, ge=16)  # for one reply
    temperature: float | None = Field(None, ge=0)
    reasoning_effort: Effort | None = None
    body: Annotated[dict[str, JsonValue], AfterValidator(_check_body)] = Field(default={})  # further request fields
    api: Literal["chat", "responses"] | None = None  # by default chat, unless the server asks for the other
    stream: bool = True
    timeout: Seconds = 900  # for one call, with all its retries
    input_price: float | None = Field(None, ge=0)  # dollars for a million tokens
    output_price: float | None = Field(None, ge=0)
    cache_read_price: float | None = Field(None, ge=0)
    cache_write_price: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in _OF_SERVERS if self.agent else ():
            if getattr(self, key) != Model.model_fields[key].default:
                raise ValueError(f"{key} is for a model on a server; {self.agent} goes by its own settings")
        return self

    def __hash__(self) -> int:
        return hash((self.name, self.base_url))

    @property
    def has_price(self) -> bool:
        """Whether both prices are given. With only one, the cost of a call is unknown."""
        return self.input_price is not None and self.output_price is not None

    def knows_cost(self, was_charged: bool) -> bool:
        """Whether the dollars recorded for it are its whole cost. With no price at all, they are the server's own."""
        return self.has_price or (was_charged and self.input_price is None and self.output_price is None)

    def dollars(self, prompt_tokens: int, completion_tokens: int, cached: int = 0, cache_written: int = 0) -> float:
        """The tokens that were read from the cache, and those written to it, are among the prompt's."""
        plain = self.input_price or 0
        read = plain if self.cache_read_price is None else self.cache_read_price
        write = plain * _CACHE_WRITE if self.cache_write_price is None else self.cache_write_price
        prompt = (prompt_tokens - cached - cache_written) * plain + cached * read + cache_written * write
        return (prompt + completion_tokens * (self.output_price or 0)) / 1e6

    def most_dollars(self, prompt_tokens: int, completion_tokens: int) -> float:
        """The cost if the cache does its worst."""
        uses = ((0, 0), (prompt_tokens, 0), (0, prompt_tokens))
        return max(self.dollars(prompt_tokens, completion_tokens, *use) for use in uses)


def _check_address(address: str) -> str:
    # A ray:// address is refused when the cluster is joined, and not here, so that a run stored with one still opens.
    port = re.fullmatch(r"(?:ray://)?[\w.:\[\]-]+:(\d{1,5})", address, re.ASCII)
    if address != "auto" and not (port and int(port[1]) < 2**16):
        raise ValueError(f"{address!r} is not a Ray address; give HOST:PORT, or 'auto' on a node of the cluster")
    return address


class Settings(Section):
    executions: int = Field(100, ge=1, le=10**7)  # caps all executions but those of an ablation
    workers: int = Field(1, ge=1, le=4096)
    seed: int = Field(0, ge=0, lt=2**63)
    strategy: str = "evolve"  # a name in `evolve.search.strategies.STRATEGIES`
    confirm_share: float | None = Field(None, gt=0, lt=1)  # of the executions; by default it follows the noise
    models: tuple[Model, ...] = ()
    scoring_model: Model | None = None  # the task's `[fitness.model]`, with the address of its server
    audit: bool = True  # whether a model, if there is one, checks diffs against the goal's rules
    address: Annotated[str, AfterValidator(_check_address)] | None = None  # of a Ray cluster
    max_hours: float | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, gt=0)
    max_dollars: float | None = Field(None, gt=0)
