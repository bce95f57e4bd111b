"""Installing AxiOwl outside the checkout, as a user would."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def copy_of_checkout(folder: Path) -> Path:
    """The files that a clone would have, with uncommitted changes, and no left-overs of other builds."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in filter(None, subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")):
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(CHECKOUT / name, folder / name, follow_symlinks=False)
    return folder


def build_wheel(folder: Path) -> Path:
    build = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
    source = copy_of_checkout(folder / "source")
    subprocess.run([sys.executable, "-c", build, folder], cwd=source, check=True, capture_output=True)
    return next(folder.glob("axiowl-*.whl"))


def install(what: object, folder: Path) -> Path:
    """Into a new virtual environment, with the locked versions. Returns its `bin` folder."""
    venv.create(folder, with_pip=True, symlinks=True)
    pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet", "-c", CHECKOUT / "requirements.lock"]
    done = subprocess.run([*pip, str(what)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder / "bin"
