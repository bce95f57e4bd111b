"""`pythonw -m axiowl.cli.at_logon ROOT` is `axiowl service run` for a process with no console."""

import os
import sys

from axiowl.cli.main import main

if __name__ == "__main__":
    os.environ["AXIOWL_HOME"] = sys.argv[1]
    sys.argv[1:] = ["service", "run"]
    with open(os.devnull, "w") as nowhere:
        sys.stdout = sys.stderr = nowhere
        os._exit(main())
