"""Spends 70% of its time in one method and 30% in another, the second in a thread."""

import threading
import time


def for_cpu_seconds(seconds):
    """Reads the CPU clock seldom, as ../programs/burn.h explains."""
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        look = time.monotonic() + left
        while time.monotonic() < look:
            yield


class Model:
    def forward(self):
        for _ in for_cpu_seconds(0.7):
            sum(range(2000))

    def backward(self):
        for _ in for_cpu_seconds(0.3):
            sorted(range(200), key=self.key)

    def key(self, number):
        return -number


def train():
    Model().forward()
    thread = threading.Thread(target=Model().backward)
    thread.start()
    thread.join()


train()
