"""The `ramet` command, which becomes the bundled program."""

import os
import signal
import sys

from ._tools import PROGRAM, find_onnxruntime


def main() -> None:
    find_onnxruntime()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(PROGRAM, ["ramet", *sys.argv[1:]])


if __name__ == "__main__":
    main()
