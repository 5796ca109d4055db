"""The two failures that users are told about in one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class JumarError(Exception):
    """A job could not finish. The command line exits with status 1."""


class InputError(JumarError, ValueError):
    """A setting or a file is wrong. The command line exits with status 2."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = list(known)
    close = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices) or 'none'}.")
