"""Keeping the passwords of database URLs out of messages."""

import re

SECRET_NAME = r"\w*(?:password|passwd|pwd|secret|token)\w*"


def without_passwords(message: str) -> str:
    """Also where a URL was taken for a path, and lost a slash."""
    message = re.sub(r"(:/+[^\s:/]*:)\S*@", r"\1***@", message)
    return re.sub(rf"(?i)([?&;]{SECRET_NAME}=)[^\s&;]+", r"\1***", message)
