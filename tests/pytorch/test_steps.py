"""The steps of loops that have no annotations, and their batches and collectives."""

import shutil
from pathlib import Path

import pytest

from harness import need_modules, run_cli
from pyittbind import trace
from pyittbind.trace import events
from pyittbind.trace._read import layouts

pytestmark = pytest.mark.extras


def within(inner, outer):
    return outer.start_ns <= inner.start_ns and inner.end_ns <= outer.end_ns


def outline(opened):
    """The initials of each step's phases, such as "dfbo dfbo"."""
    tasks = opened.select(domain="torch.step").tasks()
    steps = [task for task in tasks if task.name == "step"]
    assert [step.args["step"] for step in steps] == list(range(len(steps)))
    assert all(task.finished for task in tasks) and opened.warnings == []
    phases = [task for task in tasks if task.name != "step"]
    return " ".join("".join(one.name[0] for one in phases if within(one, step)) for step in steps)


LOOPS = {
    "epochs_with_validation": "dfbo dfbo df df dfbo dfbo df df",
    "only_auto": "dfbo dfbo dfbo",
    "accumulation": "dfbdfbo dfbdfbo dfb df",
    "gan_with_loader": "dfffbofbo dfffbofbo",
    "gan_without_loader": "fffbofbo fffbofbo",
    "two_optimizers_and_an_unused_one": "fboo fboo",
    "one_model_after_another": "fbo fbo fbo fbo",
    "no_optimizer": "fb fb fb",
    "by_hand_beside_an_old_optimizer": "dfb dfb",
    "optimizers_inside_backward": "dfb dfb",
    "nested_optimizers": "fbo fbo",
    "gradients_and_careless_validation": "dfb dfb df df",
    "overflows": "dfb dfb dfbo",
    "twins_in_eval_mode": "ffbo ffbo ffbo",
    "accuracy_after_each_update": "fbof fbof",
    "teacher_first": "ffbo ffbo ffbo",
    "after_KeyboardInterrupt": "fbo fbo",
    "after_TimeoutError": "fbo fbo",
    "closure": "dfbo dfbo",
    "lbfgs": "fbofbo fbofbo",
    "server": "ff ff ff",
    "only_data": "",
    "failures": "fofbo fbo",
    "annotated_iterations": "fbo fbo fbo fbo",
    "annotated_phases": " ".join(["fbo"] * 20),
    "traced_functions": "fbo fbo fbo fbo",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_the_steps_of_a_loop(recorded, loop):
    assert outline(recorded("loops", loop)) == LOOPS[loop]


@pytest.mark.parametrize("loop", ["epochs_with_validation", "closure"])
def test_phases_lie_directly_in_their_step_and_each_operator_is_there_once(recorded, loop):
    opened = recorded("loops", loop)
    depths = {(task.name, task.depth) for task in opened.select(domain="torch.step").tasks()}
    assert depths == {("step", 0), ("data", 1), ("forward", 1), ("backward", 1), ("optimizer", 1)}
    phases, operators = (
        opened.select(name=one).tasks() for one in ("optimizer", "Optimizer.step#*")
    )
    assert all(within(*pair) for pair in zip(operators, phases, strict=True))


def test_auto_has_the_whole_of_each_step_and_no_operator_or_frame_of_ours(recorded):
    opened = recorded("loops", "only_auto")
    assert all(step.self_ns >= 50e6 for step in opened.select(name="step").tasks())
    assert opened.select(domain=["PyTorch", "torch.module"]).tasks() == []
    assert not [row for row in opened.report()["samples"] if "_auto/torch" in row["file"]]


def test_a_servers_steps_leave_out_its_waits(recorded):
    opened = recorded("loops", "server")
    assert all(step.duration_ns < 0.2e9 for step in opened.select(name="step").tasks())
    assert {row["thread"] for row in opened.select(name="step").report(by="thread")["tasks"]} == {
        "server"
    }


@pytest.mark.parametrize(
    ("loop", "around"), [("annotated_iterations", "iteration"), ("traced_functions", "*.train")]
)
def test_a_step_ends_with_the_programs_task_around_it(recorded, loop, around):
    steps, tasks = (recorded("loops", loop).select(name=one).tasks() for one in ("step", around))
    assert all(within(*pair) for pair in zip(steps, tasks, strict=True))


def test_tasks_that_cross_a_step_do_not_deepen_the_tree(recorded):
    assert (
        max(row["depth"] for row in recorded("loops", "annotated_phases").report(tree=True)["tree"])
        < 12
    )


def test_each_step_names_the_batch_that_it_used(recorded):
    opened = recorded("loops", "workers")
    batches = {task.id: task for task in opened.select(domain="torch.data").tasks()}
    used = [batches[one.tail] for one in opened.events() if isinstance(one, events.Relation)]
    assert {task.id[0] for task in used} == {layouts.SHARED_ID}
    assert len(used) == len(set(batches)) == 12 and len({task.id for task in used}) == 12
    assert [task.args["batch"] for task in used[:6]] == [0, 1, 2, 0, 1, 2]
    waits = opened.select(name="data").tasks()
    assert [wait.args for wait in waits[:4]] == [{"first": 1}, {}, {}, {"first": 1}]
    assert all(batch.end_ns < wait.end_ns for batch, wait in zip(used, waits, strict=True))
    threads = {row["thread"] for row in opened.select(name="batch").report(by="thread")["tasks"]}
    assert threads == {"DataLoader worker 0", "DataLoader worker 1"}


@pytest.mark.parametrize("option", ["--auto", "--torch"])
def test_the_collectives_of_two_ranks_line_up(tmp_path, option):
    need_modules("torch")
    shutil.copy(Path(__file__).with_name("programs") / "ranks.py", tmp_path)
    run_cli("run", option, "-o", "out", "ranks.py", cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"})
    opened = trace.open(tmp_path / "out")
    tasks = opened.select(domain="torch.collective").tasks()
    first, second = ([task for task in tasks if task.rank == rank] for rank in (0, 1))
    for calls in (first, second):
        queued = [one.args.pop("queued_ns") for one in calls]
        assert queued == sorted(queued) and queued[-1] > 0
    assert [(one.name, one.args) for one in first] == [(one.name, one.args) for one in second]
    assert all(task.finished for task in tasks) and opened.warnings == []
    assert [(one.name, one.args["bytes"], one.args["number"]) for one in first[-4:]] == [
        ("reduce_scatter", 16, 0),
        ("all_gather", 12, 1),
        ("all_reduce", 12, 2),
        ("barrier", 0, 3),
    ]
    assert first[-1].args["group"] != first[0].args["group"] and first[0].args["ranks"] == 2
    gradients = [one for one in first[:-4] if one.name == "all_reduce"]
    assert [one.args["bytes"] for one in gradients] == [4 * 36] * 3
    assert gradients[1].duration_ns > 0.3e9 and first[-4].duration_ns > 0.3e9
    assert len(opened.select(name="step").tasks()) == 6
    if option == "--torch":
        layers = opened.select(domain="torch.module").tasks()
        assert {one.name for one in layers} == {
            "Sequential",
            "Sequential backward",
            "0",
            "0 backward",
        }
        # The wait for the other rank is no layer's fault.
        assert (
            len(layers) == 24
            and max(one.duration_ns for one in layers if "back" in one.name) < 0.3e9
        )
