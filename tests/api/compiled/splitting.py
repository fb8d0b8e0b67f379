"""What PYITTBIND_SPLIT_GRAPHS=1 does."""

import torch
import torch._dynamo  # The other checks import this after pyittbind.
from graphs import Compiler, Sine, X, annotated_sine, recorded, sine, timer

import pyittbind as itt


def check_graphs_are_split():
    class Model(torch.nn.Module):
        @itt.task("method")
        def method(self, x):
            return x.cos()

        def forward(self, x):
            x, block = x + 1, timer
            itt.task_begin("call")
            x = layer(function(self.method(x)))
            itt.task_end()
            with itt.task("made"), block:
                return x + 2

    function, layer = itt.task("function")(sine), itt.task("layer")(Sine())
    compiler = Compiler()
    compiled = compiler.compile(Model())
    compiled(X)
    assert compiler.graphs == [["add", "cos", "sin", "sin", "add"]], compiler.graphs
    expected = ["call", " method", " function", " layer", "made", " timer"]
    found = recorded(compiled, X)
    assert found == expected, found
    assert ["cos"] in compiler.graphs
    assert recorded(Compiler(fullgraph=True).compile(Model()), X) == []
    for branch in (annotated_sine, function):

        def conditional(x, branch=branch):
            return torch.cond(x.sum() > 0, branch, lambda y: y.cos(), (x,))

        assert recorded(Compiler().compile(conditional), X) == []
