"""The tool as someone at a terminal sees it."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios
import threading

from .waiting import wait_until

COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Terminal:
    """A run on a pseudo-terminal; `screen` is all that it has written there."""

    def __init__(self, tool, *arguments, columns=80, env=None, **streams):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        streams = {"stdin": slave, "stdout": slave, "stderr": slave, **streams}
        self.run = tool.start(*arguments, env={"TERM": "xterm", **(env or {})}, **streams)
        os.close(slave)
        self.received = b""
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self.master, 65536):
                self.received += chunk

    @property
    def screen(self):
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def expect(self, text):
        wait_until(lambda: text in self.screen or not self.run.running, f"{text!r} on the screen")
        assert text in self.screen

    def type(self, text):
        os.write(self.master, text.encode())

    def wait(self, code=0):
        self.run.wait(None)
        self.reader.join()
        os.close(self.master)
        assert self.run.code == code, self.screen
        return self.screen
