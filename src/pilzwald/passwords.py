"""Keeping the passwords of database URLs out of messages."""

import re

SECRET_NAME = r"\w*(?:password|passwd|pwd|secret|token)\w*"


def without_passwords(message: str) -> str:
    """Also where a URL was taken for a path, and lost a slash. A password may hold spaces, so rather hide too much."""
    message = re.sub(r"(\w:/+[^:/@\n]*:|\b[a-z][\w+]+:[^\s:/@]+:).*@", r"\1***@", message)
    return re.sub(rf"(?im)([?&;]{SECRET_NAME}=|\spassword=).+?(?=[&;]|: |$)", r"\1***", message)
