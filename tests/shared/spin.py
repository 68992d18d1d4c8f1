"""Works in a function of Python's, whose frames only a timer inside the program can read."""

import time


def spin() -> None:
    end = time.process_time() + 0.15
    while time.process_time() < end:
        sum(range(400_000))


spin()
