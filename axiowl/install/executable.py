"""The program that providers and login entries are told to run."""

import os
import shutil
import sys
import sysconfig

from axiowl.core.errors import AxiOwlError


def this_executable() -> str:
    """The same path whichever link it was started through, and under `python -m axiowl`."""
    folder, name = os.path.split(os.path.abspath(sys.argv[0]))
    if os.path.splitext(name)[0] != "axiowl":
        folder = sysconfig.get_path("scripts")
    if not (found := shutil.which("axiowl", path=folder)):
        raise AxiOwlError(f"there is no `axiowl` program in {folder}; install the package and run that program")
    return os.path.realpath(found)
