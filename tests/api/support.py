"""Views of a trace that the tests compare."""


def outline(trace):
    """Each task as its name, indented by its depth; `~` marks the other kinds, `?` unfinished."""
    return [
        " " * task.depth
        + ("" if task.kind == "task" else "~")
        + task.name
        + ("" if task.finished else "?")
        for task in trace.tasks()
    ]


def paths(trace, folder):
    """Each path of the call tree, as its names joined by " > "."""
    trace.export(folder / "paths.folded")
    lines = (folder / "paths.folded").read_text(encoding="utf-8").splitlines()
    return {line.rpartition(" ")[0].replace(";", " > ") for line in lines}


def tree(programs, source):
    trace = programs.record(source)
    assert all(task.finished for task in trace.tasks())
    return trace, paths(trace, programs.folder)


def by_name(trace):
    tasks = trace.tasks()
    named = {task.name: task for task in tasks}
    assert len(named) == len(tasks), [task.name for task in tasks]
    return named


def of_type(trace, kind):
    return [event for event in trace.events() if isinstance(event, kind)]


def covered(task, trace):
    """The names of the markers that fall within `task`."""
    return [m.name for m in trace.markers() if task.start_ns <= m.time_ns <= task.end_ns]
