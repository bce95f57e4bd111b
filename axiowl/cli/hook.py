"""`axiowl hook`: what providers run at their hook events.

It passes standard input to the provider's edge and prints the answer. A hook that fails or hangs can
block the person's prompt, so this exits with 0 whatever happens, and never later than its deadline.
"""

import _thread
import os
import sys
import time

from axiowl.cli.command import Parameter, command
from axiowl.cli.output import Output
from axiowl.system.paths import Layout
from axiowl.transports.starter import connect_if_running, launch
from axiowl.transports.wire import CALL, DONE

DEADLINE_SECONDS = 10.0
_SIDECAR_WORDS = ("sidecar", "attach")  # functions of a provider's `sidecar.py`; they are no events


@command(
    "hook",
    Parameter("provider", required=True, help="The provider that runs the hook.", completes="provider"),
    Parameter("words", many=True, help="The event or step, as `axiowl install` wrote it."),
)
def hook(output: Output, provider: str, words: list[str]) -> int:
    """Answer a provider's hook. Providers run this; you do not need to."""
    try:
        if words and words[0] in _SIDECAR_WORDS:
            from importlib import import_module

            getattr(import_module(f"axiowl.providers.{provider}.sidecar"), words[0])()
        else:
            parked = float(words[1]) if words[:1] == ["park"] else 0.0
            _thread.start_new_thread(_leave_after, (DEADLINE_SECONDS + parked,))
            _relay(provider, words)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        output.warn(f"axiowl hook {provider}: {error}")
    return 0


def _leave_after(seconds: float) -> None:
    time.sleep(seconds)
    os._exit(0)


def _relay(provider: str, words: list[str]) -> None:
    given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    layout = Layout()
    found = connect_if_running(layout)
    if found is None:
        launch(layout, wait=False)
        return
    request = {
        "provider": provider,
        "arguments": words,
        "stdin": given,
        "env": dict(os.environ),
        "parent_pid": os.getppid(),
    }
    # Never repeated after a break: the first answer may have been given the mail.
    found[0].send(CALL, 1, "hook", request)
    kind, _, _, answer = found[0].receive()
    if kind != DONE:
        raise OSError(answer)
    # Unbuffered, or a closed pipe would fail the last flush and change the exit code.
    while answer:
        answer = answer[os.write(1, answer) :]
