"""Annotated code compiles to the graphs of the same code without annotations."""

import contextlib
import inspect
import threading

import torch
from graphs import (
    RELEASE,
    Compiler,
    X,
    annotated_sine,
    array,
    counter,
    domain,
    gpu_task,
    graph_break,
    graphs,
    handle,
    histogram,
    operators,
    recorded,
    same,
    scalar,
    sine,
    sync,
    tick,
    timer,
)
from torch.utils.checkpoint import checkpoint

import pyittbind as itt
from pyittbind import capi, omnitrace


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


def every_annotation(x):
    size, total, name = x.shape[0], x[0], f"{x.ndim} axes of {x.dtype}"
    began, clock = itt.timestamp(), itt.ClockDomain(lambda: (1, 1))
    itt.ClockDomain.reset()
    with itt.task(name, id=size) as task, itt.task(), timer as reused, gpu_task(handle):
        task.annotate(size=size, shape=x.shape, total=total, x=x, array=array, n=scalar)
        reused.annotate(name=counter.name), itt.annotate(size=size, text=name)
        with itt.region("r"), itt.frame(), itt.event("e"), itt.track(None, "t"), itt.paused():
            x = x.sin()
    with itt.trace_functions(["none"], min_duration=1), itt.trace_functions():
        x = itt.trace_functions(lambda same: same)(x)
    with domain.task("t"), domain.region(), domain.frame(), itt.Domain("new").task(), itt.Task("t"):
        itt.task_begin(name, timestamp=began, clock=clock), itt.task_end()
    domain.task_begin("t"), domain.task_end(), domain.marker("m"), domain.counter("c").add(size)
    itt.task_begin_function(1), itt.task_end(), itt.marker(itt.StringHandle("m"), id=itt.Id.NULL)
    itt.metadata("key", x), itt.formatted_metadata(name), itt.event_start("e"), itt.event_end("e")
    counter.set(total), counter.increment(size), counter.decrement(), tick(), counter.destroy()
    itt.Counter("rate").set(1 / (itt.timestamp() - began))
    histogram.submit(x, x=x), histogram.submit(array), itt.Histogram("h").submit(x.shape)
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
    itt.set_rank(0)
    itt.set_thread_name("name"), itt.ignore_thread(), capi.itt_task_end(None, 0)
    omnitrace.stop_trace(), omnitrace.stop_thread_trace(), omnitrace.start_thread_trace()
    omnitrace.start_trace()
    return x.sin()


def check_every_public_callable_is_tried():
    not_annotations = {"Error", "Recording", "Status", "Subscription", "preload", "record"}
    not_annotations |= {"status", "subscribe", "Configuration", "Origin", "Result", "configure"}
    not_annotations |= {"error_string", "origin", "serve"}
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


def higher_order(branch):
    def function(x):
        x = torch.cond(x.sum() > 0, branch, lambda y: y.cos(), (x,))
        return torch.vmap(branch)(checkpoint(branch, x, use_reentrant=False))

    return function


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


def check_switching_a_domain_takes_effect():
    def switch(x):
        x = x.sin()
        other.enabled = False
        return x.cos()

    other = itt.Domain("other")
    assert graphs(switch)[0][0] == X.sin().cos().tolist() and not other.enabled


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
