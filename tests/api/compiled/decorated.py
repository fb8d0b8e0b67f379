"""Decorated callables under torch.compile and TorchScript."""

import functools
import warnings

import torch
from graphs import (
    Compiler,
    Sine,
    X,
    annotated_sine,
    recorded,
    same,
    sine,
)

import pyittbind as itt
from pyittbind import omnitrace


def models(decorate):
    """A module that uses every kind of decorated callable."""

    @decorate
    def steps(x):
        yield x + 1
        yield x + 2

    class Scale:
        def __call__(self, x):
            return x * 2

        def halve(self, x):
            return x / 2

    @decorate
    class Shift:
        def __init__(self, offset):
            self.offset = offset

    class Base(torch.nn.Module):
        @decorate
        def forward(self, x, power=2):
            return x**power

    class Model(Base):
        def __init__(self):
            super().__init__()
            self.layer, self.bound = decorate(torch.nn.Tanh()), decorate(Scale().halve)

        @decorate
        @property
        def factor(self):
            return 3

        @decorate
        @staticmethod
        def static(x):
            return x.cos()

        @decorate
        @classmethod
        def of_class(cls, x):
            return x.abs()

        @decorate
        @torch.compile(backend="eager")
        def compiled(self, x):
            return x.exp()

        @decorate
        def forward(self, x):
            x = self.of_class(self.static(self.layer(super().forward(x)))) * self.factor
            x = scale.halve(scale(twice(self.bound(x)))) + Shift(1).offset
            x = decorate(lambda y: y - 1)(decorate(sine)(partial(relu(x))))
            for step in steps(x):
                x = x + step
            return self.compiled(without_gradient(within(x)))

    scale, twice = decorate(Scale()), decorate(decorate(sine))
    partial, relu = decorate(functools.partial(torch.add, other=1)), decorate(torch.relu)
    without_gradient, within = decorate(torch.no_grad()(sine)), torch.no_grad()(decorate(sine))
    return Model()


def check_decorated_callables():
    plain = models(lambda function: function)
    for decorate in (itt.task, itt.region("named"), omnitrace.region):
        same(models(decorate), plain, fullgraph=True)
    model = models(itt.task)
    compiled = Compiler(fullgraph=True).compile(lambda x: model(x))
    assert recorded(compiled, X) == []


def check_functions_do_not_share_a_cache():
    compiler = Compiler(fullgraph=True)
    for factor in range(12):
        compiler.compile(itt.task(eval(compile(f"lambda x: x * {factor}", __file__, "eval"))))(X)
    assert len(compiler.graphs) == 12


def check_decorators_around_compiled_code():
    class Model(torch.nn.Module):
        @itt.task("t")
        def forward(self, x):
            return x.sin()

    task, disable, no_grad = itt.task("t"), torch.compiler.disable, torch.no_grad()
    ways = {
        "above": lambda compile: task(compile(sine)),
        "below": lambda compile: compile(task(sine)),
        "between": lambda compile: compile(task(compile(sine))),
        "forward": lambda compile: compile(Model()),
        "above a module": lambda compile: task(compile(Sine())),
        "below a module": lambda compile: compile(task(Sine())),
        "between modules": lambda compile: compile(task(compile(Sine()))),
        "below a built-in": lambda compile: compile(task(torch.sin)),
        "below a partial": lambda compile: compile(task(functools.partial(sine))),
        "above no_grad": lambda compile: compile(task(no_grad(sine))),
        "below no_grad": lambda compile: no_grad(task(compile(sine))),
        "disabled outside": lambda compile: disable(task(compile(sine))),
    }
    failures = []
    for way, make in ways.items():
        compiler = Compiler()
        function = make(compiler.compile)
        found = recorded(lambda: [function(X), function(X)])  # noqa: B023
        if found != ["t", "t"] or [graph.count("sin") for graph in compiler.graphs] != [1]:
            failures.append((way, found, compiler.graphs))
    assert not failures, failures
    for disabled in (task(disable(sine)), disable(task(sine))):
        compiler = Compiler()
        assert recorded(compiler.compile(lambda x: disabled(x) + 1), X) == ["t"]  # noqa: B023
        assert compiler.graphs == [["add"]], compiler.graphs


@itt.task
def scripted_function(x, factor: float = 2.0):
    return sine(x) * factor


class Scripted(torch.nn.Module):
    @itt.task
    def helper(self, x):
        return scripted_function(x)

    @itt.task
    @torch.jit.export
    def exported(self, x):
        return x + 1

    @torch.jit.ignore
    @itt.task("ignored")
    def ignored(self, x):
        return x

    @itt.task("forward")
    def forward(self, x):
        if not torch.jit.is_scripting():
            itt.marker("not scripted")
        return self.ignored(self.helper(x))


def check_torchscript():
    expected = (X.sin() * 2).tolist()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated.
        module = torch.jit.script(Scripted())
        traced = [torch.jit.trace(one, (X,)) for one in (Scripted(), scripted_function)]
        for function in (module, torch.jit.script(scripted_function), *traced):
            assert function(X).tolist() == expected
        assert torch.jit.trace(annotated_sine, (X,))(X * 0).tolist() == [0, 0, 0]
    assert module.exported(X).tolist() == [2, 3, 4]
    assert recorded(module, X) == ["ignored"]
