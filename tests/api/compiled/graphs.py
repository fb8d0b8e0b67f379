"""Compiles functions and compares their graphs. The annotations here are made outside them."""

import functools

import numpy
import torch

import pyittbind as itt

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
X = torch.arange(1.0, 4.0)
graph_break = torch._dynamo.graph_break

domain, handle, counter = itt.Domain("gpu"), itt.StringHandle("handle"), itt.Counter("loss")
timer, histogram, sync = itt.task("timer"), itt.Histogram("sizes"), itt.SyncObject("mutex")
tick, gpu_task = counter.increment, functools.partial(itt.task, domain=domain)
array, scalar = numpy.arange(7.0), numpy.int64(1)


def operators(graph_module):
    """The names of a graph's operators, with those of the graphs inside it."""
    graphs = [one for one in graph_module.modules() if isinstance(one, torch.fx.GraphModule)]
    calls = [node for one in graphs for node in one.graph.nodes if node.op.startswith("call")]
    return [getattr(node.target, "__name__", str(node.target)) for node in calls]


class Compiler:
    """Compiles afresh, and keeps the operators of each graph."""

    def __init__(self, **options):
        torch._dynamo.reset()
        self.graphs = []
        self.compile = functools.partial(torch.compile, backend=self.backend, **options)

    def backend(self, graph_module, inputs):
        self.graphs.append(operators(graph_module))
        return graph_module.forward


def graphs(function, **options):
    compiler = Compiler(**options)
    compiled = compiler.compile(function)
    return [compiled(X).tolist() for _ in range(2)], compiler.graphs


def same(annotated, plain, **options):
    found, expected = graphs(annotated, **options), graphs(plain, **options)
    assert found == expected, (found, expected)


def recorded(function, *arguments):
    """The tasks that a call records."""
    with itt.record("trace", overwrite=True) as recording:
        itt.marker("so that the trace is not empty")
        function(*arguments)
    tasks = recording.open().tasks()
    assert all(task.finished for task in tasks)
    return [" " * task.depth + task.name for task in tasks if task.domain != "PyTorch"]


def sine(x):
    return x.sin()


class Sine(torch.nn.Module):
    def forward(self, x):
        return x.sin()


def annotated_sine(x):
    with timer, itt.task("branch") as task:
        task.annotate(x=x), counter.add()
        return x.sin()
