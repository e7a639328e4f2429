"""A Python environment that has the project's dependencies, and not the project."""

import sysconfig
import venv
from pathlib import Path

LAUNCHERS = {"dvc": "dvc.cli import main", "prefect": "prefect.cli import app as main"}


def borrowing_environment(folder):
    """Its folder of programs. A path file is not read recursively, so our own install is hidden."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    programs = Path(folder, "bin")
    for name, entry in LAUNCHERS.items():
        program = f"import sys\nfrom {entry}\nsys.exit(main())\n"
        (programs / name).write_text(f"#!{programs / 'python'}\n{program}")
        (programs / name).chmod(0o755)
    return programs
