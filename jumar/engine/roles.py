"""Which model plays a role, where it is, and how it samples."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer
from pydantic_core import from_json

from jumar.engine.model import Model, Request
from jumar.engine.settings import Count, Settings, Whole

EMBEDDED = "embedded"
CONCURRENCY = 32
CONNECTION = frozenset({"base_url", "key_variable", "concurrency", "timeout", "retries"})
"""How a model is reached. A stopped run may continue under other values."""


def located(model: Any, base_url: str | None) -> Any:
    """A model's folder in a form that holds from anywhere. A server's name for a model may match a folder by chance."""
    is_folder = isinstance(model, str | Path) and base_url in (None, EMBEDDED) and Path(model, "config.json").is_file()
    return str(Path(model).absolute()) if is_folder else model


def _check_model(model: Any) -> Any:
    if isinstance(model, str | Path):
        return str(model).strip()
    if model is not None and not isinstance(model, Model):
        raise ValueError("give a model's name, or an object with the methods `identify` and `complete`")
    return model


def _check_url(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if "@" in url or parts.query:  # the URL is stored in the run folder
        raise ValueError("a URL may not hold a password or a query. Put the key in a variable, and name that")
    if url != EMBEDDED and (parts.scheme not in ("http", "https") or not parts.hostname):
        raise ValueError(f"{url!r} is not a URL such as http://localhost:8000/v1")
    return url.rstrip("/").removesuffix("/chat/completions")


def _check_variable(name: str) -> str:
    if not (name.isidentifier() and name.isupper()):  # not quoted, in case it is the key itself
        raise ValueError("give the name of a variable that holds the key, such as OPENAI_API_KEY, and not the key")
    return name


def _read_value(value: Any) -> Any:
    try:
        return from_json(value) if isinstance(value, str) else value
    except ValueError:
        return value


ModelChoice = Annotated[
    Any,
    AfterValidator(_check_model),
    PlainSerializer(lambda model: model if model is None or isinstance(model, str) else "<in memory>"),
]
BaseUrl = Annotated[str, AfterValidator(_check_url)]
KeyVariable = Annotated[str, AfterValidator(_check_variable)]


class Role(Settings):
    """What is left out comes from the job's own settings."""

    model: ModelChoice = None
    """This role's model."""
    base_url: BaseUrl | None = None
    """This role's server, or `embedded`."""
    key_variable: KeyVariable | None = None
    """The variable that holds that server's key."""
    revision: str | None = None
    """A hub model's commit. For a served model, any label: change it when the weights behind the name change."""
    temperature: float | None = Field(default=None, ge=0)
    """Sampling temperature."""
    top_p: float | None = Field(default=None, gt=0, le=1)
    """Nucleus sampling."""
    reply_tokens: Count | None = None
    """The longest reply, reasoning included."""
    extra: dict[str, Annotated[Any, BeforeValidator(_read_value)]] = Field(default_factory=dict)
    """More fields for each request to a server, such as reasoning_effort=low."""
    concurrency: Count | None = None
    """Requests in flight."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for one reply."""
    retries: Whole | None = None
    """Further tries after a failure."""

    def apply(self, request: Request) -> Request:
        """What the user set for the role wins over what the code asked for."""
        chosen = {"temperature": self.temperature, "top_p": self.top_p, "max_tokens": self.reply_tokens}
        given: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        return replace(request, **given) if given else request
