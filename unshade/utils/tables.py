"""Tables as markdown, padded so that they read well in a terminal too."""

Table = list[list[str]]
"""The header row, and then the data rows."""


def format_markdown(table: Table) -> str:
    """Return `table` with each column padded to its widest cell."""
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
