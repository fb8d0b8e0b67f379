"""Prints PyTorch's costliest operators while it trains, with no trace file."""

from collections import Counter

import pyittbind as itt
from pyittbind.trace.events import Event, Task

self_ns: Counter[str] = Counter()


def add_up(events: list[Event]) -> None:
    for event in events:
        if isinstance(event, Task):
            self_ns[event.name] += event.self_ns


def show(title: str) -> None:
    costliest = self_ns.copy().most_common(3)
    print(title, ", ".join(f"{name} {ns / 1e6:.1f} ms" for name, ns in costliest))


def main() -> None:
    itt.preload()  # This must come first: PyTorch looks for a collector only as it is imported.
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    with itt.subscribe(add_up, domains="PyTorch"), torch.autograd.profiler.emit_itt():
        for epoch in range(3):
            for _ in range(50):
                optimizer.zero_grad()
                model(torch.randn(64, 256)).square().mean().backward()
                optimizer.step()
            show(f"epoch {epoch}:")
    show("in all:")


if __name__ == "__main__":
    main()
