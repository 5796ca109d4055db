"""The runtime and one program that uses it, as a single text that needs no Jumar."""

import re
from functools import cache
from importlib.resources import files


@cache
def bundle(program: str) -> str:
    texts = (files(__package__).joinpath(f"{name}.py").read_text("utf-8") for name in ("runtime", program))
    return "\n\n".join(re.sub(r"(?m)^from jumar\..*\n", "", text.split('"""\n', 1)[1]).strip("\n") for text in texts)
