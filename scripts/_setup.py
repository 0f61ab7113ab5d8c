"""Installs what the other scripts need. Standard library only: it runs before anything else."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
VENV = ROOT / ".venv"
PINS = ROOT / "requirements-dev.txt"

# program: (Debian package, Homebrew formula)
PROGRAMS = {
    "java": ("default-jre-headless", "openjdk"),
    "mvn": ("maven", "maven"),
    "redis-server": ("redis-server", "redis"),
    "softflowd": ("softflowd", "softflowd"),
    "nfacctd": ("pmacct", "pmacct"),
    "chromium": ("chromium", "chromium"),
    "openssl": ("openssl", "openssl"),
    "git": ("git", "git"),
    "npm": ("npm", "node"),  # fetches the ECS field list
    "ps": ("procps", "procps"),
}
DAEMONS = {
    "pmacct": ("pmacctd", "nfacctd", "sfacctd", "uacctd"),
    "softflowd": ("softflowd",),
    "redis-server": ("redis-server",),
}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def need_programs(*programs: str) -> None:
    """Install missing programs as root on Debian or Ubuntu; elsewhere say what to install."""
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    missing = [PROGRAMS[name] for name in programs if not shutil.which(name)]
    if not missing:
        return
    debian, homebrew = zip(*missing, strict=True)
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        sys.exit(
            "Install these first, then run this again:\n"
            f"  Debian, Ubuntu:  sudo apt-get install {' '.join(debian)}\n"
            f"  macOS:           brew install {' '.join(homebrew)}"
        )
    say(f"Installing {', '.join(debian)}")
    # The tests start their own servers, on loopback; the packages' daemons are not wanted.
    units = [unit for package in debian for unit in DAEMONS.get(package, ())]
    if units and Path("/run/systemd/system").exists():
        say(f"Masking the services {', '.join(units)}; `systemctl unmask` undoes that")
        subprocess.run(["systemctl", "mask", "--quiet", *units], check=True)
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for command in (["update"], ["install", "-y", "--no-install-recommends", *debian]):
        subprocess.run(["apt-get", "-qq", *command], check=True, env=env, stdout=sys.stderr)


def need_project(extra: str = "") -> Path:
    """Install the project into `.venv` at the pinned versions, and return its `bin` folder."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"stream-ids needs Python 3.11 or later; this is {sys.version.split()[0]}")
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / f"installed-{extra}"
    if not stamp.exists() or stamp.read_text() != wanted:
        say("Installing the Python packages into .venv (first run only)")
        if not (VENV / "bin/pip").exists():
            venv.create(VENV, with_pip=True, symlinks=True)
        target = f".[{extra}]" if extra else "."
        install = [VENV / "bin/python", "-m", "pip", "install", "-q", "-c", PINS, "-e", target]
        if subprocess.run(install, cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit("pip could not install the packages; its message is above")
        stamp.write_text(wanted)
    return VENV / "bin"
