"""The `ramet` command, which becomes the bundled program."""

import os
import signal
import sys

from ._tools import PROGRAM, program_environment


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execve(PROGRAM, ["ramet", *sys.argv[1:]], program_environment())


if __name__ == "__main__":
    main()
