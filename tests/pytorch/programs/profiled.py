"""Loops that PyTorch's own profiler is to see a part of."""

from cases import case, itt, loader, main, torch
from torch import nn


@itt.task("predict")
def predict(model, x):
    return model(x).sum()


def steps(count):
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU())
    optimizer = torch.optim.SGD(model.parameters())
    for number, (x, _) in enumerate(loader(count)):
        predict(model, x).backward()
        optimizer.step()
        yield number


@case(torch=True, torch_profiler=(1, 2))
def middle():
    return list(steps(4))


@case(torch_profiler=(1, 9), ring_size="1M")
def beyond_the_end():
    return list(steps(3))


@case(torch_profiler=(5, 6))
def never_reached():
    return list(steps(2))


@case(torch_profiler=(0, 2))
def beside_the_programs_profiler():
    loop = steps(4)
    next(loop)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as theirs:
        next(loop)
    list(loop)
    return sum(event.name == "aten::addmm" for event in theirs.events())


@case(torch_profiler=(1, 3))
def beside_a_schedule():
    counts, schedule = [], torch.profiler.schedule(wait=2, warmup=2, active=2, repeat=1)

    def count(profile):
        counts.append(sum(event.name == "aten::addmm" for event in profile.events()))

    with torch.profiler.profile(schedule=schedule, on_trace_ready=count) as theirs:
        for _ in steps(7):
            theirs.step()
    return counts


@case(torch_profiler=(0, 0))
def inside_a_range():
    loop = steps(3)
    next(loop)
    with torch.profiler.record_function("rest"):
        list(loop)


main()
