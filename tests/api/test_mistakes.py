"""A wrong argument raises the same error with and without a collector or the accelerator."""

import harness

MISTAKES = {
    "TypeError": [
        *("task(1)", "task(b'a')", "task('a', domain=1)", "task('a', id='x')", "task('a', 'b')"),
        *("task('a', no=1)", "task('a')(1)", "task_begin(None)", "task_begin()", "task_end('a')"),
        *("task_begin('a', timestamp=1.5)", "task_begin('a', clock=1)", "task_end(domain=b'a')"),
        *("Domain(1)", "Domain.get(None)", "Domain('d').task(1)", "Domain('d').task_begin(1)"),
        *("StringHandle(b'a')", "marker(1)", "marker('a', scope=1)", "Counter(None)"),
        *("Counter('c').set('1')", "Counter('c').add(None)", "Counter('c').set(1j)"),
        *("Counter('c').set(np.ones(2))", "Counter('c', type='u32').set(0.5)"),
        *("Counter('c', type='u64').add(0.5)", "Counter('c').set(np.str_('1'))"),
        *("annotate(a=object())", "annotate(a=['x'])", "annotate(a=np.array(['x']))"),
        *("task('a').annotate(a={})", "region('a').annotate(a={1})", "metadata(1, 1)"),
        *("formatted_metadata(1)", "frame(1)", "region_begin(None)", "region_end(None)"),
        *("event_start(1)", "event_end(1)", "track('a', None)", "relation(1, 'child_of', None)"),
        *("Histogram('h').submit(1)", "Histogram('h', y_type='u16').submit([0.5])"),
        *("SyncObject(1)", "HeapFunction('h').free('a')", "set_thread_name(1)", "Id(0.5)"),
        *("task_begin_function(print)", "task_end_overlapped(None)", "ClockDomain(1)"),
    ],
    "ValueError": [
        *("task('a', id=-1)", "task_begin('a', timestamp=2**64)", "task_end(timestamp=-1)"),
        *("marker('a', scope='galaxy')", "Counter('c', type='u8')", "pause('all')"),
        *("Counter('c', type='u16').set(65536)", "Counter('c', type='u64').set(-1)"),
        *("relation(1, 'friend_of', 2)", "Histogram('h').submit([1], x=[1, 2])"),
        *("frame_submit(2, 1)", "ClockDomain(lambda: (0, 0))", "task_begin_function(0)"),
        *("metadata('k', 1, id=1, scope='task')", "HeapFunction('h').allocate(1, -1)"),
    ],
}


def test_mistakes_raise_alike(program):
    calls = [(kind, call) for kind, calls in MISTAKES.items() for call in calls]
    source = f"""
        import numpy as np
        for _, call in {calls}:
            try:
                eval("itt." + call)
            except Exception as error:
                print(type(error).__name__, call, error)
    """
    outputs = {
        program.run(source, env=collector | path).stdout
        for collector in ({}, harness.recording_to(program.folder / "trace"))
        for path in ({}, {"PYITTBIND_NO_SPEEDUPS": 1})
    }
    (output,) = outputs
    lines = output.splitlines()
    assert [line[: len(" ".join(c))] for line, c in zip(lines, calls, strict=False)] == [
        " ".join(call) for call in calls
    ]
    assert lines[0] == "TypeError task(1) name must be a str, not int"
