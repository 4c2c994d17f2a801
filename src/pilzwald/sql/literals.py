"""Text as SQL, in each of the ways that engines escape it.

No literal holds a raw control character, since editors and clients rewrite line ends.
"""

import re

CONTROL = "\x00-\x1f\x7f"


def doubled(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, mark * 2) + mark


def joined(text: str, plus: str, character: str, prefix: str = "") -> str:
    """For engines without escapes: a control character is a call of the function `character`."""
    parts = re.split(f"([{CONTROL}])", text)
    pieces = [f"{character}({ord(part)})" if place % 2 else prefix + doubled(part) for place, part in enumerate(parts)]
    return f"({plus.join(pieces)})" if pieces[1:] else pieces[0]


def escaped(text: str, mark: str = "'", code: str = r"\x{:02x}", also: str = "") -> str:
    """With backslashes. `also` names more characters to write by their `code`."""
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + re.sub(f"[{CONTROL}{also}]", lambda found: code.format(ord(found[0])), text) + mark


def postgres_string(text: str) -> str:
    # E'' means the same whatever standard_conforming_strings says.
    return "E" + escaped(text) if _is_odd(text) else doubled(text)


def mysql_string(text: str) -> str:
    # Hexadecimal means the same with and without NO_BACKSLASH_ESCAPES, and in any client's character set.
    return f"_utf8mb4 X'{text.encode().hex()}'" if _is_odd(text) or not text.isascii() else doubled(text)


def comment_text(value: object) -> str:
    """A name or a label that cannot end its comment, nor be taken for a variable by Spark."""
    return repr(value).replace("${", r"\x24{").replace("*/", r"*\x2f")


def _is_odd(text: str) -> bool:
    return bool(re.search(rf"[{CONTROL}\\]", text))
