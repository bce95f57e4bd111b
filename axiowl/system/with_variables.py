"""`python -m axiowl.system.with_variables NAME=VALUE... -- COMMAND...`: `env`, for Windows, which has none."""

import os
import subprocess
import sys

if __name__ == "__main__":
    split = sys.argv.index("--")
    variables = dict(word.split("=", 1) for word in sys.argv[1:split])
    sys.exit(subprocess.call(sys.argv[split + 1 :], env=os.environ | variables))
