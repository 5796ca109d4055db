"""Report blocks on a terminal."""

import re
from collections.abc import Iterable

from rich import box, table, text
from rich.console import Console

from jumar.reports.blocks import TONES, Block, Code, Heading, Table, Text, cell_text

STYLES = {"good": "bold green", "bad": "bold red", "open": "bold yellow"}
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_blocks(blocks: Iterable[Block]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 160
    for block in blocks:
        if isinstance(block, Table):
            grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for column in block.columns:
                grid.add_column(_plain(column), overflow="fold")
            for row in block.rows:
                grid.add_row(*(_plain(cell, STYLES.get(TONES.get(cell, ""), "")) for cell in map(cell_text, row)))
            console.print(grid)
        elif isinstance(block, Heading | Text | Code):
            console.print(_plain(block.text, "bold" if isinstance(block, Heading) else ""), soft_wrap=True)


def _plain(words: str, style: str = "") -> text.Text:
    """Users' and models' text may hold markup or escape codes. Neither is obeyed."""
    return text.Text(CONTROL_CHARACTERS.sub("", words), style)
