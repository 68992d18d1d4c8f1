"""Asks each socket of the one collector here for something, and prints whether it answers."""

import re
import socket
from pathlib import Path

SOCKETS = [
    ("door", r"ergscope-[0-9a-f]{16}", socket.SOCK_SEQPACKET, b"stacks"),
    ("desk", r"ergscope-desk-\w+", socket.SOCK_STREAM, b'{"Write":{"pid":1,"time_ns":0}}\n'),
    ("lobby", r"ergscope-job-\S+", socket.SOCK_STREAM, b""),
]

for role, pattern, kind, request in SOCKETS:
    name = re.findall("@" + pattern, Path("/proc/net/unix").read_text())[0]
    with socket.socket(socket.AF_UNIX, kind) as caller:
        caller.connect("\0" + name[1:])
        try:
            caller.sendall(request)
            answer = caller.recv(4096)
        except ConnectionError:
            answer = b""
    print(role, "answers" if answer else "refuses")
