"""Running a program that is a batch file on Windows, where cmd.exe would cut its arguments or obey them."""

import errno
import os
import re
from collections.abc import Sequence

# The last line of what npm, pnpm and Yarn write: a program, or an interpreter and a script, and then %*.
_SHIM = re.compile(
    r"""(?:^|[&(])[ \t@]*
    (?P<interpreter>(?:"%_prog%"|node)[ ]+(?P<options>(?:--?[\w=-]+[ ]+)*))?
    "(?:%dp0%|%~dp0)\\(?P<target>[^"%]+)"[ ]+%\*[ ]*$""",
    re.VERBOSE | re.MULTILINE,
)
_PLAIN = re.compile(r"[\w @+=:,./\\~'-]*")


def is_batch_file(program: str) -> bool:
    return program.lower().rstrip(". ").endswith((".bat", ".cmd"))


def past_the_shell(command: Sequence[str], path: str) -> list[str]:
    """The command that a batch file stands for. Any other batch file is given plain words only, or an OSError."""
    program, *arguments = command
    if start := _behind_shim(program, path):
        return [*start, *arguments]
    for word in command:
        # A word with a space is quoted, and so are its brackets.
        if not _PLAIN.fullmatch(re.sub("[()]", "", word) if " " in word else word):
            reason = "cmd.exe would alter the arguments of this batch file; put the program that it runs on PATH"
            raise OSError(errno.EINVAL, reason, program)
    return [*command]


def _behind_shim(program: str, path: str) -> list[str]:
    with open(program, encoding="utf-8", errors="replace") as file:
        text = file.read(2**14)
    if not (shim := _SHIM.search(text)):
        return []
    folder = os.path.dirname(program)
    target = os.path.normpath(os.path.join(folder, *shim["target"].split("\\")))
    if not shim["interpreter"]:
        return [target] if target.lower().endswith(".exe") else []
    if "\\node.exe" not in text:
        return []
    # Not shutil.which, which looks in the working folder first.
    places = (os.path.join(each, "node.exe") for each in (folder, *path.split(os.pathsep)) if os.path.isabs(each))
    if not (node := next(filter(os.path.isfile, places), None)):
        raise OSError(errno.ENOENT, "it needs node.exe, which is not on PATH", program)
    return [node, *shim["options"].split(), target]
