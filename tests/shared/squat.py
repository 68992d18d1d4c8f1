"""Holds names of the abstract namespace until stdin ends; one that ends in ! is only bound."""

import socket
import sys

held = []
for name in sys.argv[1:]:
    held.append(socket.socket(socket.AF_UNIX))
    held[-1].bind("\0" + name.rstrip("!"))
    if not name.endswith("!"):
        held[-1].listen()
print("held", flush=True)
sys.stdin.read()
