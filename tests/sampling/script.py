"""Spends 70% of its time in one method and 30% in another, the second in a thread."""

import threading
import time


class Model:
    def forward(self):
        end = time.thread_time() + 0.7
        while time.thread_time() < end:
            sum(range(2000))

    def backward(self):
        end = time.thread_time() + 0.3
        while time.thread_time() < end:
            sorted(range(200), key=self.key)

    def key(self, number):
        return -number


def train():
    Model().forward()
    thread = threading.Thread(target=Model().backward)
    thread.start()
    thread.join()


train()
