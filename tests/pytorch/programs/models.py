"""Models of many builds. Each function returns what recording must not change."""

import copy
import io
import pickle
import threading
import time
import warnings

from cases import case, main, torch
from torch import nn
from torch.utils.checkpoint import checkpoint

warnings.simplefilter("error", UserWarning)


class SlowBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        time.sleep(0.05)
        return gradient


class Slow(nn.Module):
    def forward(self, x):
        return SlowBackward.apply(x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.act = nn.Linear(8, 8), nn.ReLU(inplace=True)

    def forward(self, x, mask=None):
        return self.act(self.fc(x)) + x


class Net(nn.Module):
    def __init__(self, run=lambda block, x: block(x, mask=torch.ones(4))):
        super().__init__()
        self.blocks, self.slow, self.run = nn.ModuleList([Block(), Block()]), Slow(), run

    def forward(self, x):
        return self.blocks[1](self.slow(self.run(self.blocks[0], x)))


def gradients(model, call=None):
    x = torch.randn(4, 8, requires_grad=True)
    (call or model)(x).sum().backward()
    return [one.grad.tolist() for one in (x, *model.parameters()) if one.grad is not None]


@case
def plain():
    return gradients(Net())


@case
def shared():
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    return gradients(model.append(model[0]))


@case
def checkpointed():
    return gradients(Net(lambda block, x: checkpoint(block, x, use_reentrant=False)))


@case
def reentrant():
    return gradients(Net(lambda block, x: checkpoint(block, x, use_reentrant=True)))


@case
def part_of_the_graph_twice():
    model = Net()
    loss = model(torch.randn(4, 8)).sum()
    wanted = model.blocks[1].fc.weight
    return [torch.autograd.grad(loss, wanted, retain_graph=True)[0].tolist() for _ in range(2)]


@case
def two_models():
    first, second = (nn.Sequential(nn.Linear(8, 8)) for _ in range(2))
    return gradients(first, lambda x: second(first(x)))


@case
def forward_on_another_thread():
    model, losses = Block(), []
    thread = threading.Thread(target=lambda: losses.append(model(torch.ones(4, 8)).sum()))
    thread.start(), thread.join()
    losses[0].backward()


@case
def very_long_graph():
    def repeated(x):
        for _ in range(60_000):
            x = x * 1
        return x

    return gradients(Net(lambda block, x: repeated(x)))


class Trainer(Net):
    def training_step(self, x):
        return self.blocks[1](nn.Tanh()(x))


@case
def called_by_a_method():
    model = Trainer()
    return gradients(model, model.training_step)


class OwnCall(Block):
    def __call__(self, *args, **keywords):
        return super().__call__(*args, **keywords)


def compiled(work):
    """The result of `work`, with the graphs that it had compiled."""
    graphs = []

    def backend(graph, _inputs):
        graphs.append([(node.op, str(node.target)) for node in graph.graph.nodes])
        return graph.forward

    torch._dynamo.reset()
    return work(lambda one, **options: torch.compile(one, backend=backend, **options)), graphs


@case
def compiled_submodule():
    def work(compile):
        model = Net()
        model.blocks[0] = compile(model.blocks[0], fullgraph=True)
        return gradients(model), gradients(model)

    return compiled(work)


@case
def compiled_model():
    model = nn.Sequential(OwnCall(), Block())
    return compiled(lambda compile: gradients(model, compile(model, fullgraph=True)))


@case
def compiled_step():
    model = Block()
    optimizer = torch.optim.Adam(model.parameters())

    def step(x):
        model(x).sum().backward()
        optimizer.step()

    def work(compile):
        for x in torch.randn(3, 4, 8):
            compile(step)(x)
        return model.fc.weight.tolist()

    return compiled(work)


@case
def other_tracers():
    model, x = Block(), torch.ones(4, 8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(model, x).inlined_graph
    exported = torch.export.export(model, (x,)).graph
    kinds = [node.kind() for node in traced.nodes()]
    return kinds, str(exported), torch.fx.symbolic_trace(model).code


@case
def pickles():
    model = Block()
    optimizer = torch.optim.SGD(model.parameters())
    first = model.register_forward_hook(print)
    first.remove(), gradients(model), optimizer.step()
    assert model.register_forward_hook(print).id == first.id + 1
    model._forward_hooks.clear()
    torch.save((model, optimizer), file := io.BytesIO())
    names = [sorted(vars(copy.deepcopy(one))) for one in (model, optimizer)]
    return (
        len(file.getvalue()),
        names,
        b"pyittbind" in file.getvalue() + pickle.dumps(model.__call__),
    )


main()
