"""The `crfine` command, which hands over to the engine."""

import os
import sys

from crfine._binary import binary


def main() -> None:
    """Run the engine with this process's arguments."""
    command = [binary(), *sys.argv[1:]]
    if sys.platform == "win32":  # exec does not wait there
        import signal
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)  # the engine gets Ctrl-C too
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
