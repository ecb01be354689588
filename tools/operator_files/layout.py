"""What all the generated files share: a notice, and the width of their lines."""

import textwrap
from collections.abc import Iterable

NOTICE = "Generated from the operator table by tools/generate_operators.py."
WIDTH = 100


def fill(head: str, items: Iterable[str], tail: str, line_end: str = "", indent: int = 4) -> str:
    """Joins items with commas, and breaks lines only between them."""
    text = head + ", ".join(item.replace(" ", "\0") for item in items) + tail
    lines = textwrap.wrap(
        text,
        WIDTH - len(line_end),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (line_end + "\n").join(lines).replace("\0", " ")
