"""Commands for a person to paste, quoted for the shell that they use."""

import re
import shlex
import subprocess
import sys
from pathlib import PurePath

# On Windows, what every shell takes as it is, and what one of them reads as its own
# even between double quotes. PowerShell also takes typographic quotes for quotes.
_PLAIN = re.compile(r"[\w./:=+-]+")
_SPECIAL = re.compile('[$`%!"\\\\\u201c-\u201e]')
_CMD_SIGNS = re.compile('[()%!^"<>&|]')
_SINGLE_QUOTES = re.compile("['\u2018-\u201b]")


def command(*words: str | PurePath) -> str:
    """A command line that gives a program exactly those words.

    Example:
        >>> command("catneuro", "resume", Path("runs/my run"))  # on Windows
        'catneuro resume "runs/my run"'
    """
    quote = _for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(_as_text(word)) for word in words)


def _as_text(word: str | PurePath) -> str:
    if isinstance(word, str):
        return word
    text = word.as_posix()
    return f"./{text}" if text.startswith("-") else text


def _for_windows(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    if not _SPECIAL.search(word):
        return f'"{word}"'
    shell = _windows_shell()
    if shell == "cmd":
        return _CMD_SIGNS.sub(r"^\g<0>", subprocess.list2cmdline([word]))
    if shell in ("powershell", "pwsh"):
        return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
    return shlex.quote(word)


def _windows_shell() -> str:
    """The name of the shell that started this process, or else of the usual one."""
    import shellingham

    try:
        name, _ = shellingham.detect_shell()
    except shellingham.ShellDetectionFailure:
        return "powershell"
    return name
