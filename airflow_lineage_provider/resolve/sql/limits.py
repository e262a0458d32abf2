"""How much SQL is read. Past a limit, the statement or the script is reported as a gap."""

MAX_SCRIPT_CHARACTERS = 5_000_000
MAX_STATEMENT_TOKENS = 200_000
"""Counted after lists of constants are shortened, so a bulk `VALUES` is bound only by the script's size."""
MAX_NESTING = 100
"""Brackets, CASE, signs and the like. The compiled sqlglot overflows the C stack where Python would raise."""
MAX_BLOCK_NESTING = 10
"""Scripts inside string literals: a DO block that holds another, say."""
MAX_CPU_SECONDS = 8.0
"""Looked at between statements."""
MAX_COLUMNS = 20_000
"""In one result. `SELECT *, *` doubles the width at each step."""
PARSER_NODES_PER_TOKEN = 20
"""The parser backtracks, for some texts exponentially. Ordinary SQL makes about one node per token."""
RECURSION_LIMIT = 8_000
"""Python frames that the parser needs for MAX_NESTING levels."""


class Unreadable(Exception):
    """A statement's lineage cannot be worked out. The message becomes the gap's."""
