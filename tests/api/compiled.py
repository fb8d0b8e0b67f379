"""The program that test_compiling.py runs. Each argument names one of its checks.

A check compiles an annotated function and the same function without annotations, and compares the
graphs. PyTorch takes seconds to import, so one process runs many checks.
"""

import contextlib
import functools
import inspect
import sys
import threading
import traceback
import warnings

import numpy
import torch
from torch.utils.checkpoint import checkpoint

import pyittbind as itt
from pyittbind import capi, omnitrace

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])
X = torch.arange(1.0, 4.0)
graph_break = torch._dynamo.graph_break

domain, handle, counter = itt.Domain("gpu"), itt.StringHandle("handle"), itt.Counter("loss")
timer, histogram, sync = itt.task("timer"), itt.Histogram("sizes"), itt.SyncObject("mutex")
tick, gpu_task = counter.increment, functools.partial(itt.task, domain=domain)
array, scalar = numpy.arange(3.0), numpy.int64(1)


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


def every_annotation(x):
    size, total, name = x.shape[0], x[0], f"{x.ndim} axes of {x.dtype}"
    began, clock = itt.timestamp(), itt.ClockDomain(lambda: (1, 1))
    itt.ClockDomain.reset()
    with itt.task(name, id=size) as task, itt.task(), timer as reused, gpu_task(handle):
        task.annotate(size=size, shape=x.shape, total=total, x=x, array=array, n=scalar)
        reused.annotate(name=counter.name), itt.annotate(size=size, text=name)
        with itt.region("r"), itt.frame(), itt.event("e"), itt.track(None, "t"), itt.paused():
            x = x.sin()
    with domain.task("t"), domain.region(), domain.frame(), itt.Domain("new").task(), itt.Task("t"):
        itt.task_begin(name, timestamp=began, clock=clock), itt.task_end()
    domain.task_begin("t"), domain.task_end(), domain.marker("m"), domain.counter("c").add(size)
    itt.task_begin_function(1), itt.task_end(), itt.marker(itt.StringHandle("m"), id=itt.Id.NULL)
    itt.metadata("key", x), itt.formatted_metadata(name), itt.event_start("e"), itt.event_end("e")
    counter.set(total), counter.increment(size), counter.decrement(), tick(), counter.destroy()
    itt.Counter("rate").set(1 / (itt.timestamp() - began))
    histogram.submit(x, x=array), itt.Histogram("h").submit(x.shape)
    group = itt.task_group("group", id=itt.Id.make(x).create())
    span = itt.task_begin_overlapped("span", parent=group)
    span.annotate(size=size), span.end(), itt.task_end_overlapped(span.id)
    domain.task_end_overlapped(domain.task_begin_overlapped("span", id=size).id)
    itt.relation(itt.Id(size), "sibling_of", itt.Id.unique()), itt.Id(1).destroy()
    itt.region_end(itt.region_begin("r").id), itt.frame_begin().end(), itt.frame_end()
    itt.frame_submit(began), itt.Span(1).annotate(size=size)
    itt.OverlappedTask("t", None, None, None, None).end()
    heap = itt.HeapFunction("heap")
    heap.allocate(1, size), heap.reallocate(1, 2, size), heap.free(2)
    sync.prepare(), sync.cancel(), sync.acquired(), sync.releasing(), sync.rename(name)
    with sync.holding(contextlib.nullcontext()):
        itt.SyncObject("other").destroy()
    if counter and timer is not None and domain.enabled and itt.Domain("gpu").enabled:
        itt.Domain.get("new").destroy(), itt.StringHandle.get("m").destroy()
    with omnitrace.region("r", size=size, total=total), omnitrace.region():
        omnitrace.push_region(name), omnitrace.pop_region(name), omnitrace.progress("p")
    omnitrace.push_annotated_region("r", {"size": size}), omnitrace.pop_annotated_region("r", {})
    omnitrace.annotated_progress("p", {"total": total})
    return x


def every_control(x):
    """These are apart, since a non-strict export would run them."""
    itt.pause(), itt.resume(), itt.detach(), itt.cut("c"), itt.set_ring(1), itt.set_output(None)
    itt.set_thread_name("name"), itt.ignore_thread(), capi.itt_task_end(None, 0)
    omnitrace.stop_trace(), omnitrace.stop_thread_trace(), omnitrace.start_thread_trace()
    omnitrace.start_trace()
    return x.sin()


def check_every_public_callable_is_tried():
    not_annotations = {"Error", "Recording", "Status", "Subscription", "preload", "record"}
    not_annotations |= {"status", "subscribe", "Configuration", "Origin", "Result", "configure"}
    not_annotations |= {"error_string", "origin"}
    tried = {*every_annotation.__code__.co_names, *every_control.__code__.co_names}
    for module in (itt, omnitrace):
        for name in set(module.__all__) - not_annotations:
            value = getattr(module, name)
            members = set(dir(value)) - set(dir(tuple)) if isinstance(value, type) else ()
            methods = {one for one in members if one[0] != "_" and callable(getattr(value, one))}
            missing = {name, *methods} - tried
            assert inspect.ismodule(value) or not missing, f"try {missing} in every_annotation"


def check_every_annotation_is_left_out():
    def formatted(x):
        with itt.task(f"{x.shape[0]} rows of {x.shape}"):
            itt.annotate(text=f"{x}")
            return x.sin()

    same(every_annotation, sine, fullgraph=True)
    same(formatted, sine, fullgraph=True, dynamic=True)
    same(every_control, sine, fullgraph=True)
    compiler = Compiler(fullgraph=True, dynamic=True)
    compiled = compiler.compile(every_annotation)
    assert recorded(lambda: [compiled(torch.ones(size)) for size in (3, 4, 5)]) == []
    assert len(compiler.graphs) == 1


def check_neither_recordings_nor_names_recompile():
    class Layer(torch.nn.Module):
        def __init__(self, name):
            super().__init__()
            self.name, self.timer, self.counter = name, itt.task(name), itt.Counter(name)

        @itt.task
        def scaled(self, x, factor=2, *, offset=1):
            return x * factor + offset

        def forward(self, x, label, step):
            with self.timer, itt.task(self.name), itt.task(label) as task:
                task.annotate(step=step), self.counter.set(step)
                return self.scaled(x)

    compiler = Compiler(fullgraph=True)
    for step in range(3):
        compiled = compiler.compile(Layer(f"layer {step}"))
        compiled(X, f"step {step}", step)
        assert recorded(compiled, X, "recorded", step) == []
    assert compiler.graphs == [["mul", "add"]], compiler.graphs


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
        def forward(self, x):
            x = self.of_class(self.static(self.layer(super().forward(x)))) * self.factor
            x = scale.halve(scale(twice(self.bound(x)))) + Shift(1).offset
            x = decorate(lambda y: y - 1)(decorate(sine)(partial(relu(x))))
            for step in steps(x):
                x = x + step
            return without_gradient(within(x))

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


def higher_order(branch):
    def function(x):
        x = torch.cond(x.sum() > 0, branch, lambda y: y.cos(), (x,))
        return torch.vmap(branch)(checkpoint(branch, x, use_reentrant=False))

    return function


def annotated_sine(x):
    with timer, itt.task("branch") as task:
        task.annotate(x=x), counter.add()
        return x.sin()


def check_higher_order_operators():
    for branch in (annotated_sine, itt.task(sine)):
        same(higher_order(branch), higher_order(sine), fullgraph=True)
        assert recorded(Compiler().compile(higher_order(branch)), X) == []


def check_export():
    class Model(torch.nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, x):
            return self.function(x)

    def export(function, strict):
        shapes = {"x": {0: torch.export.Dim("rows")}}
        program = torch.export.export(Model(function), (X,), dynamic_shapes=shapes, strict=strict)
        assert program.module()(torch.zeros(5)).tolist() == [0] * 5
        return [name for name in operators(program.graph_module) if "select" not in name]

    for strict in (True, False):
        with itt.record("trace", overwrite=True):
            found = export(itt.task(every_annotation), strict)
        assert found == export(sine, strict), (strict, found)


def check_graph_breaks_inside_blocks():
    def plain(x):
        x = x.sin()
        graph_break()
        x = x.cos()
        graph_break()
        return x.exp() + 1

    def annotated(x):
        span, later = itt.task_begin_overlapped("span"), itt.task("later")
        with itt.task("made") as made, timer as reused, omnitrace.region("region"):
            x = x.sin()
            graph_break()
            made.annotate(x=x), reused.annotate(x=x), span.end()
            with later:
                x = x.cos()
                graph_break()
                x = x.exp()
        return x + 1

    def in_loop(x, block):
        for _ in range(2):
            with block:
                x = sine(x)
                graph_break()
                itt.annotate(x=x), counter.set(x[0])
        return x

    same(annotated, plain)
    assert recorded(itt.task("outer")(Compiler().compile(annotated)), X) == ["outer"]
    same(lambda x: helper(x, timer) + 1, lambda x: plain_helper(x) + 1)
    # Dynamo gives up on a loop with a break in it. That runs as it is, and so is recorded.
    compiler = Compiler()
    assert recorded(compiler.compile(in_loop), X, timer) == ["timer", "timer"]
    assert compiler.graphs == [["sin"]], compiler.graphs


@itt.task
def helper(x, block):
    with block:
        x = x.sin()
        graph_break()
        return x.cos()


def plain_helper(x):
    x = x.sin()
    graph_break()
    return x.cos()


def check_objects_that_leave_compiled_code_are_real():
    def make(x):
        made = itt.task("made", domain=domain), domain.counter("made"), itt.Id(1, 2)
        return x.sin(), *made, itt.task_begin_overlapped("span", id=7)

    _, block, made_counter, made_id, span = Compiler(fullgraph=True).compile(make)(X)
    assert (made_counter.name, made_id, span.id) == ("made", itt.Id(1, 2), 7)
    assert recorded(block(span.end)) == ["made"]


def check_holding_takes_the_lock():
    lock = threading.Lock()
    holding = sync.holding(lock)

    def plain(x):
        with lock:
            return sine(x) + lock.locked()

    def made(x):
        with sync.holding(lock):
            return sine(x) + lock.locked()

    def reused(x):
        with holding:
            return sine(x) + lock.locked()

    same(made, plain), same(reused, plain)
    assert not lock.locked()


def check_wrappers_of_blocks():
    @contextlib.contextmanager
    def timed(name):
        with itt.task(name) as task:
            yield task

    def wrapped(x):
        with timed("wrapped") as task:
            task.annotate(x=x)
            return x.sin()

    class Timer(itt.Task):
        pass

    def subclassed(x, block=Timer("subclass")):  # noqa: B008
        with block:
            return sine(x)

    if RELEASE >= (2, 7):  # Before that, Dynamo cannot trace any such context manager.
        same(wrapped, sine, fullgraph=True)
    assert recorded(Compiler().compile(subclassed), X) == ["subclass"]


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


class Sine(torch.nn.Module):
    def forward(self, x):
        return x.sin()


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


def check_each_trace_has_one_note():
    """This must come first, before a collector is attached."""
    compiler = Compiler(fullgraph=True)
    compiled = compiler.compile(annotated_sine)
    compiled(X)
    for folder in ("first", "second"):
        with itt.record(folder) as recording, itt.task("outer"):
            compiled(X), compiler.compile(lambda x: itt.task(sine)(x))(X)
        assert sum("torch.compile" in note for note in recording.open().warnings) == 1
    assert compiler.graphs[0] == ["sin"] and len(compiler.graphs) == 2


def split_graphs():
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


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "PyTorch was imported before")
    checks = [name for name in list(globals()) if name.startswith("check_")]
    failed = False
    for name in sys.argv[1:] or sorted(checks, key=lambda name: "note" not in name):
        try:
            globals()[name]()
        except Exception:
            failed = True
            print(f"{name} failed:\n{traceback.format_exc()}")
    sys.exit(failed)
