"""Layers, forward and backward. The program itself checks that its results stay the same."""

import pytest

from pyittbind import trace

pytestmark = pytest.mark.extras


def layers(opened):
    """The names of the layers' tasks, each indented by the number of layers around it."""
    lines, ends = [], []
    for task in opened.select(domain="torch.module").tasks():
        ends = [end for end in ends if end > task.start_ns]
        assert task.finished and all(task.end_ns <= end for end in ends)
        lines.append(" " * len(ends) + task.name)
        ends.append(task.end_ns)
    return lines


def block(number, depth):
    names = (f"blocks.{number}", f" blocks.{number}.fc", f" blocks.{number}.act")
    return [" " * depth + name for name in names]


def block_backward(number, depth):
    whole, fc, act = block(number, depth)
    return [f"{name} backward" for name in (whole, act, fc)]


FORWARD = ["Net", *block(0, 1), " slow", *block(1, 1)]
BACKWARD = ["Net backward", *block_backward(1, 1), " slow backward"]
FIRST_BLOCK = block_backward(0, 1)
MODELS = {
    "plain": [*FORWARD, *BACKWARD, *FIRST_BLOCK],
    "checkpointed": [*FORWARD, *BACKWARD, *FIRST_BLOCK[:2], *block(0, 3), FIRST_BLOCK[2]],
    "reentrant": [*FORWARD, *BACKWARD, *block(0, 1), *FIRST_BLOCK],
    "part_of_the_graph_twice": [*FORWARD, *BACKWARD[:-1], *BACKWARD[:-1]],
    "shared": [
        *("Sequential", " 0", " 1", " 0"),
        *("Sequential backward", " 0 backward", " 1 backward", " 0 backward"),
    ],
    "two_models": [
        *("Sequential", " 0", "Sequential#2", " Sequential#2.0"),
        *(
            "Sequential#2 backward",
            " Sequential#2.0 backward",
            "Sequential backward",
            " 0 backward",
        ),
    ],
    "called_by_a_method": ["Tanh", *block(1, 0), *block_backward(1, 0), "Tanh backward"],
    "compiled_submodule": [*FORWARD[:2], *FORWARD[4:], *BACKWARD, FIRST_BLOCK[0]] * 2,
    "compiled_model": ["Sequential", "Sequential backward"],
}


@pytest.mark.parametrize("model", MODELS)
def test_the_tasks_read_as_the_model(recorded, model):
    assert layers(recorded("models", model)) == MODELS[model]
    assert recorded("models", model).warnings == []


def test_a_layer_has_its_class_its_shapes_and_its_backward_time(recorded):
    opened = recorded("models", "plain")
    tasks = {task.name: task for task in opened.select(domain="torch.module").tasks()}
    assert tasks["blocks.0"].args == {"class": "Block", "shapes": "[4, 8], mask=[4]"}
    assert tasks["blocks.1.fc backward"].args == {"class": "Linear"}
    assert tasks["slow backward"].duration_ns >= 50e6


def test_each_backward_operator_lies_once_under_its_layer(recorded, tmp_path):
    recorded("models", "plain").pack(tmp_path / "all.ittz")
    for opened in (recorded("models", "plain"), trace.open(tmp_path / "all.ittz")):
        paths, path = [], []
        for row in opened.report(tree=True)["tree"]:
            path[row["depth"] :] = [row["name"].rpartition("::")[2]]
            paths += [path[2:]] * row["count"] * (row["name"] == "AddmmBackward0")
        assert sorted(paths) == [
            [
                *("Net backward", f"blocks.{n} backward", f"blocks.{n}.fc backward"),
                *("evaluate_function: AddmmBackward0", "AddmmBackward0"),
            ]
            for n in range(2)
        ]
        assert len(opened.select(name="*evaluate_function: Addmm*").tasks()) == 2


def test_a_compiled_training_step_is_counted(recorded):
    opened = recorded("models", "compiled_step")
    counts = {
        row["name"]: row["count"] for row in opened.select(domain="torch.step").report()["tasks"]
    }
    assert counts == {"step": 3, "backward": 3} and opened.warnings == []


def test_nodes_of_another_thread_are_not_blamed_on_a_layer(recorded):
    opened = recorded("models", "forward_on_another_thread")
    assert layers(opened) == ["Block", " fc", " act"]
    assert "layers ran on several threads" in opened.warnings[0]


def test_a_very_long_graph_is_left_alone(recorded):
    opened = recorded("models", "very_long_graph")
    assert len(opened.select(name="backward").tasks()) == 1
    assert "over 4,000 operators long" in opened.warnings[0]
