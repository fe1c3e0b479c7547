"""What the tests of the program share: its error lines, and a pseudo-terminal to run it on."""

import fcntl
import os
import select
import subprocess
import termios
import time
from pathlib import Path

PATIENCE = 60  # Seconds. Only a test that fails waits so long.
TILDES = "--logit-bias=96=50"  # Makes the tiny model say nothing but "~".


def chatml(*turns):
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns) + "<|im_start|>assistant\n"


def one_line(done):
    """The message of a failed run, which must be all that it printed."""
    assert not done.stdout
    assert done.stderr.startswith("ramet: ")
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Terminal:
    """A program whose three streams are its controlling terminal, so that "\\x03" is Ctrl-C."""

    def __init__(self, *command):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 200))
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def read_more(self):
        """False once the program has gone."""
        assert select.select([self.master], [], [], PATIENCE)[0], self.unread
        try:
            self.unread += os.read(self.master, 1 << 16)
        except OSError:
            return False
        return True

    def expect(self, text):
        """Reads as far as `text`, and returns what came before it."""
        while text.encode() not in self.unread:
            assert self.read_more(), self.unread
        before, self.unread = self.unread.split(text.encode(), 1)
        return before.decode().replace("\r\n", "\n")

    def await_keys(self):
        """Waits until the program has put the terminal in the mode for editing, and sleeps in a read."""
        status = Path(f"/proc/{self.process.pid}/status")
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ICANON and "sleeping" in status.read_text())

    def send(self, text):
        os.write(self.master, text.encode())

    def wait(self):
        while self.read_more():
            pass
        return self.process.wait(PATIENCE)
