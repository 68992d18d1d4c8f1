"""Usage: on_terminal.py COLUMNS COMMAND... Runs it on a terminal and prints what stays there."""

import contextlib
import fcntl
import os
import re
import struct
import subprocess
import sys
import termios

screen, terminal = os.openpty()
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, int(sys.argv[1]), 0, 0))
child = subprocess.Popen(sys.argv[2:], stdout=terminal, stderr=terminal)
os.close(terminal)
shown = b""
# Linux reports the end of a terminal's output as an error.
with contextlib.suppress(OSError):
    while more := os.read(screen, 4096):
        shown += more
# A slow read draws a progress bar, and erases its line afterwards.
shown = re.sub(rb"(?m)^.*\r\x1b\[2K", b"", shown)
sys.stdout.buffer.write(shown.replace(b"\r", b""))
sys.exit(child.wait())
