"""A training loop that knows nothing of ergscope. Its argument is the device."""

import sys
import threading

import torch
from torch.profiler import record_function


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        with record_function("item"):
            return torch.full((64,), float(index)).square()


class OnAnotherThread(torch.autograd.Function):
    """Does in its backward step what the engine does for a GPU: another thread takes over."""

    @staticmethod
    def forward(_, value):
        return value.clone()

    @staticmethod
    def backward(_, gradient):
        def step():
            with record_function("autograd::engine::evaluate_function: Elsewhere"):
                gradient.neg()

        thread = threading.Thread(target=step)
        thread.start()
        thread.join()
        return gradient


def main(device):
    torch.manual_seed(0)
    model = torch.nn.Linear(64, 8).to(device)
    for batch in torch.utils.data.DataLoader(Squares(), batch_size=4, num_workers=2):
        with record_function("step"):
            with record_function("forward"):
                loss = OnAnotherThread.apply(model(batch.to(device))).sum()
            loss.backward()
    try:
        torch.ones(2) @ torch.ones(3)
    except RuntimeError:
        pass
    print(model.weight.grad.sum().item(), getattr(sys, "customized", None))
    with torch.autograd.profiler.profile() as theirs:
        torch.ones(3).cumsum(0)
    assert "aten::cumsum" in [event.name for event in theirs.function_events]


if __name__ == "__main__":
    main(sys.argv[1])
