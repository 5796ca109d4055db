"""Flags made from a settings class, and their values turned back into settings.

A nested settings class `worker` gives flags such as `--worker-model`. A list takes a repeated flag or commas, and a
mapping takes `KEY=VALUE`. `Field(json_schema_extra={"flag": "--set"})` renames a flag; `"aliases"` lists more
spellings, and `"greedy": True` lets a list take every word up to the next flag.
"""

import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from jumar.engine.errors import InputError
from jumar.store.files import read_yaml


@dataclass(frozen=True)
class Flag:
    path: tuple[str, ...]
    field: FieldInfo

    @property
    def key(self) -> str:
        return "__".join(self.path)

    @property
    def shape(self) -> Any:
        kind = _main_type(self.field.annotation)
        return get_origin(kind) or kind

    @property
    def is_positional(self) -> bool:
        return self.field.kw_only is False

    @property
    def extra(self) -> dict[str, Any]:
        return self.field.json_schema_extra if isinstance(self.field.json_schema_extra, dict) else {}

    @property
    def spelling(self) -> str:
        return self.extra.get("flag") or "--" + "-".join(self.path).replace("_", "-")

    @property
    def spellings(self) -> list[str]:
        return [self.spelling, *self.extra.get("aliases", ())]

    def parameter(self) -> click.Parameter:
        if self.is_positional:  # not required here, since the config file may give it
            name = self.path[-1].upper() + ("..." if self.shape is list else "")
            metavar = name if self.field.is_required() else f"[{name}]"
            return click.Argument([self.key], required=False, nargs=-1 if self.shape is list else 1, metavar=metavar)
        default = None if self.field.is_required() else self.field.get_default(call_default_factory=True)
        shown = ",".join(map(str, default)) if isinstance(default, list | tuple) else default
        described = (self.field.description or "") + ("" if shown in (None, "", {}) else f" [default: {shown}]")
        if self.shape is bool:
            return click.Option([f"{self.spelling}/--no-{self.spelling[2:]}", self.key], default=None, help=described)
        many = self.shape in (list, dict)
        return click.Option([*self.spellings, self.key], multiple=many, metavar=self._metavar(), help=described)

    def value(self, given: Any) -> Any:
        if self.shape is list:
            return list(given) if self.is_positional else [part.strip() for text in given for part in text.split(",")]
        if self.shape is not dict:
            return given
        pairs: dict[str, str] = {}
        for text in given:
            key, equals, value = (part.strip() for part in text.partition("="))
            if not equals or not key:
                raise InputError(f"{self.spelling} takes KEY=VALUE, not {text!r}.")
            if key in pairs:
                raise InputError(f"{self.spelling} gives {key!r} twice.")
            pairs[key] = value
        return pairs

    def _metavar(self) -> str:
        if self.shape is Literal:
            return "|".join(map(str, get_args(_main_type(self.field.annotation))))
        return {dict: "KEY=VALUE", list: "A,B", int: "N", float: "X", Path: "PATH"}.get(self.shape, "TEXT")


def flags_of(settings: type[BaseModel], prefix: tuple[str, ...] = ()) -> Iterator[Flag]:
    """A class's own fields come before the inherited ones."""
    own_first = sorted(settings.model_fields.items(), key=lambda item: item[0] not in settings.__annotations__)
    for name, field in own_first:
        kind = _main_type(field.annotation)
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from flags_of(kind, (*prefix, name))
        else:
            yield Flag((*prefix, name), field)


class SettingsCommand(click.Command):
    """A command whose flags are a settings class, with `--config` and `--json`."""

    def __init__(self, name: str, settings: type[BaseModel], **options: Any) -> None:
        self.flags = list(flags_of(settings))
        shared = [
            click.Option(["--config"], type=Path, metavar="FILE", help="Read settings from a YAML file. Flags win."),
            click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as one JSON object."),
        ]
        super().__init__(name, params=[*(flag.parameter() for flag in self.flags), *shared], **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A greedy `--ids a b` is `--ids a --ids b`."""
        greedy = {spelling for flag in self.flags if flag.extra.get("greedy") for spelling in flag.spellings}
        repeated: list[str] = []
        for word in args:
            if len(repeated) > 1 and repeated[-2] in greedy and not word.startswith("-"):
                repeated.append(repeated[-2])
            repeated.append(word)
        return super().parse_args(ctx, repeated)

    def read(self, words: list[str]) -> dict[str, Any]:
        """The settings that these words give."""
        try:
            return self.gather(self.make_context(self.name, list(words), help_option_names=[]).params)
        except click.UsageError as error:
            raise InputError(error.format_message()) from None

    def gather(self, given: dict[str, Any]) -> dict[str, Any]:
        """The config file's settings, with the flags laid over them."""
        settings = _read_config(given["config"], self.flags) if given["config"] else {}
        for flag in self.flags:
            if given[flag.key] in (None, ()):
                continue
            *parents, name = flag.path
            target = settings
            for parent in parents:
                target = target.setdefault(parent, {})
            value, earlier = flag.value(given[flag.key]), target.get(name)
            target[name] = earlier | value if isinstance(earlier, dict) and isinstance(value, dict) else value
        return settings


def _read_config(path: Path, flags: list[Flag]) -> dict[str, Any]:
    """A key is a setting's name, or its flag without the leading dashes."""
    content = read_yaml(path) or {}
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold settings, one `name: value` a line.")
    by_spelling = {name.lstrip("-").replace("-", "_"): flag for flag in flags for name in (*flag.spellings, flag.key)}
    settings: dict[str, Any] = {}
    for written, value in content.items():
        key = str(written).lower().replace("-", "_")
        flag = by_spelling.get(key)
        *parents, name = flag.path if flag else (key,)
        target = settings
        for parent in parents:
            target = target.setdefault(parent, {})
        target[name] = flag.value([value]) if flag and flag.shape is list and isinstance(value, str) else value
    return settings


def _main_type(annotation: Any) -> Any:
    """The type without its constraints; of a union, the first member."""
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation
