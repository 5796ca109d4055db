"""A pool of experts, as its YAML file describes it."""

import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from jumar.engine.errors import unknown_name
from jumar.engine.roles import CONNECTION, Role, located
from jumar.engine.settings import Count, Settings, Whole

METHODS_SERVED = ("sdag", "cascade")
"""The endpoint's own model names, which no expert may take."""
MOST_EXPERTS = 256
OWN_VLLM_FLAGS = ("--host", "--port", "--uds", "--api-key", "--served-model-name", "--config")


class Expert(Role):
    name: str = Field(max_length=200)
    """What requests, roles and profiles call it. By default the last part of `model`."""
    run: Literal["vllm", "embedded", "served"]
    """By default `served` with a `base_url`, and otherwise `vllm`."""
    routed: bool = True
    """Whether questions are routed to it. If not, it answers only when it is named."""
    context: Count | None = None
    """Tokens of prompt and reply together. By default the model's own limit, up to 8,192."""
    replicas: Count = Field(default=1, le=1024)
    tensor_parallel: Count = Field(default=1, le=64)
    """The cards of one node that each replica spans."""
    memory_share: float | None = Field(default=None, gt=0, le=1)
    """The part of each card that a replica takes. By default, worked out from its weights and context."""
    weights_gb: float | None = Field(default=None, gt=0)
    """The size of its weights once loaded. By default that of its files."""
    chat_template: str | None = None
    """A Jinja template for vLLM, where the model has none."""
    vllm_args: tuple[str, ...] = ()
    """More arguments for `vllm serve`."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        given = {"model": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        if given.get("model") is None:
            raise ValueError("an expert needs a `model`")
        is_elsewhere = given.get("base_url") or not isinstance(given["model"], str | PathLike)
        name = str(given["model"]).rstrip("/").rpartition("/")[2]
        model = located(given["model"], given.get("base_url"))
        return {"name": name, "run": "served" if is_elsewhere else "vllm"} | given | {"model": model}

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if not re.fullmatch(r"[\w./][\w./:+@-]*", self.name):
            raise ValueError(f"give {self.name!r} a `name` of letters, digits and ./:+@-_, with no space")
        if isinstance(self.model, str) and (self.run == "served") != bool(self.base_url):
            raise ValueError(f"{self.name}: an expert has a `base_url` if it is `served`, and only then")
        only_vllm = ["tensor_parallel", "chat_template", "vllm_args"]
        refused = {
            "vllm": ["key_variable"],
            "embedded": [*only_vllm, "key_variable", "extra"],
            "served": [*only_vllm, "replicas", "memory_share", "weights_gb"],
        }
        for name in refused[self.run]:
            if getattr(self, name) != type(self).model_fields[name].get_default(call_default_factory=True):
                raise ValueError(f"{self.name}: `{name}` means nothing with `run: {self.run}`")
        for argument in self.vllm_args:  # vLLM takes any unambiguous start of a flag
            flag = argument.partition("=")[0].replace("_", "-")
            if len(flag) > 2 and any(own.startswith(flag) for own in OWN_VLLM_FLAGS):
                raise ValueError(f"{self.name}: Jumar keeps vLLM off the network, so `vllm_args` may not hold {flag}")
        return self

    def sampling_under(self, role: Role) -> Role:
        """A role that this expert plays. Its own sampling settings fill in what the role leaves out."""
        unset = [name for name in ("temperature", "top_p", "reply_tokens") if getattr(role, name) is None]
        return role.model_copy(update={name: getattr(self, name) for name in unset})


class Pool(Settings):
    format: Literal[1] = 1
    experts: tuple[Expert, ...] = Field(min_length=1, max_length=MOST_EXPERTS)
    gpus: Whole | None = None
    """How many cards to use. By default all of the cluster's; 0 runs on CPUs."""
    memory_gb: float | None = Field(default=None, gt=0)
    """The memory of one card, in GiB, or with no cards of the machine. By default the least that the cluster has."""
    vllm: str = "vllm"
    """vLLM's executable on each node. It may belong to another environment."""
    start_seconds: float = Field(default=1800, gt=0)
    """How long an expert may take to download and load."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name, uses in Counter([*METHODS_SERVED, *(expert.name for expert in self.experts)]).items():
            if uses > 1:
                raise ValueError(f"The name {name!r} is taken. Give each expert a `name` of its own.")
        return self

    @property
    def by_name(self) -> dict[str, Expert]:
        return {expert.name: expert for expert in self.experts}

    def deciding(self) -> list[dict[str, Any]]:
        """What decides the replies. A stopped run may continue on other hardware."""
        placing = {"replicas", "tensor_parallel", "memory_share", "weights_gb", *CONNECTION}
        return [expert.model_dump(mode="json", exclude=placing) for expert in self.experts]

    def only(self, names: Iterable[str]) -> Self:
        known, wanted = self.by_name, dict.fromkeys(names)
        for name in wanted:
            if name not in known:
                raise unknown_name("expert", name, known)
        return self.model_copy(update={"experts": tuple(known[name] for name in wanted)})
