"""Stragglers and hangs in traces that no run on one machine can give."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run_cli
from pyittbind import trace
from trace_files import packed, profiles
from trace_files.ranks import MS, simulate
from trace_files.training import task, within

NEXT_BATCH = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


def outline(explanation):
    return [(one["kind"], one["ranks"], one["steps"]) for one in explanation["findings"]]


@pytest.mark.slow
def test_a_thousand_ranks(tmp_path):
    slow_host = dict.fromkeys(((9, rank) for rank in range(16, 24)), 300)
    lost = simulate(
        tmp_path / "slow", 1000, {(3, 731): 400, (7, 731): 400, (5, 2): 200} | slow_host
    )
    lost -= simulate(tmp_path / "healthy", 1000, {})
    explained = json.loads(
        run_cli("explain", "slow", "--format=json", "--workers=2", cwd=tmp_path).stdout
    )
    assert outline(explained) == [
        ("straggler", [731], [3, 7]),
        ("straggler", list(range(16, 24)), [9]),
        ("straggler", [2], [5]),
    ]
    assert sum(one["lost_ns"] for one in explained["findings"]) == pytest.approx(lost, rel=0.02)
    assert trace.open(tmp_path / "healthy").explain()["findings"] == []
    simulate(tmp_path / "hung", 1000, {}, hangs=(4, 512))
    assert outline(trace.open(tmp_path / "hung").explain()) == [("hang", [512], [4])]


@pytest.mark.parametrize(
    ("name", "domain", "options"),
    [
        ("MPI_Allreduce", "app", {}),
        ("gloo:all_reduce", "PyTorch", {}),
        ("exchange", "collective", {}),
        ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclWork*)", "kernel", {}),
        ("ncclAllReduce", "NCCL", {"launches": True}),
        ("nccl:all_reduce", "PyTorch", {"launches": True}),
        ("all_reduce", "torch.collective", {"launches": True, "args": {"only_launch": 1}}),
    ],
)
class TestEachKindOfCollective:
    def test_a_straggler_is_found_whatever_the_clocks_say(self, tmp_path, name, domain, options):
        delays = {(3, 1): 400, (6, 3): 250, (9, 1): 400}
        lost = simulate(tmp_path / "slow", 4, delays, name=name, domain=domain, **options)
        lost -= simulate(tmp_path / "healthy", 4, {}, name=name, domain=domain, **options)
        explained = trace.open(tmp_path / "slow").explain()
        assert outline(explained) == [("straggler", [1], [3, 9]), ("straggler", [3], [6])]
        assert sum(one["lost_ns"] for one in explained["findings"]) == pytest.approx(lost, rel=0.02)
        text = explained["findings"][0]["text"]
        assert text.endswith("It was in the task 'checkpoint'.")
        assert ("up to" in text) == ("launches" in options)
        assert trace.open(tmp_path / "healthy").explain()["findings"] == []

    def test_a_hang_is_found(self, tmp_path, name, domain, options):
        simulate(tmp_path, 4, {}, name=name, domain=domain, hangs=(5, 2), **options)
        assert outline(trace.open(tmp_path).explain()) == [("hang", [2], [5])]


def test_a_hang_in_the_first_collective_is_found(tmp_path):
    simulate(tmp_path, 3, {}, hangs=(0, 1))
    assert outline(trace.open(tmp_path).explain()) == [("hang", [1], [0])]


def test_a_wait_like_earlier_ones_is_no_hang(tmp_path):
    simulate(tmp_path, 3, {(3, 0): 6000}, hangs=(8, 0))
    assert outline(trace.open(tmp_path).explain()) == [("straggler", [0], [3])]


def test_a_rank_that_waits_for_a_message_from_the_stuck_one_is_not_blamed(tmp_path):
    simulate(tmp_path, 4, {}, hangs=(5, 1), stuck_in={2: "MPI_Recv", 3: "restart"})
    found = trace.open(tmp_path).explain()["findings"]
    assert sorted((one["ranks"], one["text"].split("'")[1]) for one in found) == [
        ([1], "checkpoint"),
        ([3], "restart"),
    ]


@pytest.mark.parametrize("is_seen_exiting", [True, False])
@pytest.mark.parametrize("waited", [5000 * MS, 12_000 * MS])
def test_a_stuck_rank_that_ctrl_c_ended_is_shown_in_its_wait(tmp_path, is_seen_exiting, waited):
    waiter, stuck = (packed.Packed(100 + rank, rank=rank, version=2) for rank in (0, 1))
    for file in (waiter, stuck):
        file.thread().task(MS, 2 * MS, "MPI_Barrier")
    waiter.thread().begin(3 * MS, "MPI_Barrier")
    waiter.thread(7).task(waited, waited, "heartbeat")
    sampler = stuck.thread(9)
    sampler.record(packed.PULSE, 3 * MS, value=10 * MS)
    sampler.sample(3 * MS, 101, packed.BLOCKED, ("read_shard", 12))
    if is_seen_exiting:
        sampler.sample(4990 * MS, 101, packed.RUNNING, ("clean_up", 30))
    stuck.thread().record(
        packed.MARKER, 4995 * MS, domain="python.exception", name="KeyboardInterrupt"
    )
    sampler.record(packed.PULSE, 5000 * MS)
    waiter.save(tmp_path), stuck.save(tmp_path)
    (found,) = trace.open(tmp_path).explain()["findings"]
    assert found["text"].endswith("It was in read_shard (app.py:12) until the job was stopped.")


def test_most_ranks_can_be_late(tmp_path):
    delays = {(3, 1): 300, (3, 2): 400, (3, 3): 400, (8, 1): 400, (8, 2): 400, (8, 3): 400}
    lost = simulate(tmp_path / "slow", 4, delays) - simulate(tmp_path / "healthy", 4, {})
    (found,) = trace.open(tmp_path / "slow").explain()["findings"]
    assert (found["ranks"], found["steps"]) == ([1, 2, 3], [3, 8])
    assert found["lost_ns"] == pytest.approx(lost, rel=0.02)


def test_one_rank_with_less_to_do_makes_no_stragglers_of_the_rest(tmp_path):
    simulate(tmp_path, 4, {(step, rank): 200 for step in range(12) for rank in (1, 2, 3)})
    assert trace.open(tmp_path).explain()["findings"] == []


def test_another_rank_at_every_step(tmp_path):
    simulate(tmp_path, 4, {(step, step % 4): 100 for step in range(12)})
    found = sorted(outline(trace.open(tmp_path).explain()))
    assert [steps for *_, steps in found] == [[4, 8], [1, 5, 9], [2, 6, 10], [3, 7, 11]]


def test_many_small_culprits_share_one_finding(tmp_path):
    simulate(tmp_path, 40, {(step, step): 100 for step in range(40)}, steps=40)
    (found,) = trace.open(tmp_path).explain()["findings"]
    assert (found["rank"], found["ranks"]) == (None, list(range(1, 40)))
    assert found["text"].startswith("Ranks 1, 2, 3, 4, 5 and 34 more in turn reached")


@pytest.mark.parametrize(
    ("options", "selection", "cause"),
    [
        ({"names": {1: "MPI_Barrier"}}, {}, "the ranks' calls differ"),
        ({"args": {"ranks": 8}}, {}, "they have 8 ranks, and 4 in the trace"),
        ({}, {"start": 0.1}, "no argument 'number'"),
    ],
)
def test_what_cannot_be_lined_up_gets_a_warning_and_no_blame(tmp_path, options, selection, cause):
    simulate(tmp_path, 4, {(3, 1): 400}, **options)
    explained = trace.open(tmp_path).select(**selection).explain()
    assert explained["findings"] == [] and cause in explained["warnings"][-1]


def test_a_pack_and_parallel_workers_give_the_same(tmp_path):
    simulate(tmp_path / "job", 9, {(3, 1): 400, (6, 8): 300})
    expected = trace.open(tmp_path / "job").explain()
    trace.open(tmp_path / "job").pack(tmp_path / "job.ittz")
    assert (
        len(expected["findings"]) == 2 and trace.open(tmp_path / "job.ittz").explain() == expected
    )
    with ThreadPoolExecutor(2) as executor:
        assert (
            trace.open(tmp_path / "job", executor=executor).select(name="x").explain() == expected
        )


def test_the_buckets_of_one_step_count_once_in_torch_profilers_files(tmp_path):
    """Rank 1 is 300 ms late in step 12. Rank 0's kernels wait for each of its three buckets."""
    name, facts = "ncclDevKernel_AllReduce_Sum_f32", {"Process Group Name": "0", "Group size": 2}
    for rank in (0, 1):
        events, now = [], 0
        for step in range(10, 16):
            delay = 300_000 * (step == 12)
            events.append(
                profiles.complete(f"ProfilerStep#{step}", now, 500_000 + delay, "user_annotation")
            )
            free = now
            for ready in (100_000, 250_000, 400_000):
                start = max(now + ready + delay * rank, free)
                free = now + ready + delay + 5000
                events.append(
                    profiles.complete(name, start, free - start, "kernel", profiles.STREAM, **facts)
                )
            now += 500_000 + delay
        profiles.save(tmp_path / f"{rank}.json", profiles.profile(events, rank))
    (found,) = trace.open(tmp_path).explain()["findings"]
    assert (found["rank"], found["steps"], found["lost_ns"]) == (1, [12], 300 * MS)


def save_cycle(folder, steps, late_at=(), data_us=10):
    """Writes torch.profiler's files of two ranks, for steps of 50 ms. Rank 1 may be 400 ms late."""
    for rank in (0, 1):
        events, now = [], steps[0] * 10**6
        for step in steps:
            delay = 400_000 * (step in late_at)
            arrival, end = now + data_us + 45_000 + delay * rank, now + data_us + 50_000 + delay
            events += [
                profiles.complete(f"ProfilerStep#{step}", now, end - now, "user_annotation"),
                profiles.complete(NEXT_BATCH, now + 1, data_us, "user_annotation"),
                profiles.complete("gloo:all_reduce", arrival, end - arrival - 1, "user_annotation"),
            ]
            now = end
        profiles.save(folder / f"{rank}.{steps[0]}.json", profiles.profile(events, rank))


@pytest.mark.parametrize("late_at", [[16], [6, 16]])
def test_each_cycle_of_torch_profiler_is_lined_up_by_itself(tmp_path, late_at):
    save_cycle(tmp_path, range(2, 10), late_at)
    save_cycle(tmp_path, range(12, 20), late_at)
    explained = trace.open(tmp_path).explain()
    assert outline(explained) == [("straggler", [1], late_at)] and not explained["warnings"]
    (found,) = explained["findings"]
    assert found["lost_ns"] == 400 * MS * len(late_at)
    assert found["text"].startswith("Rank 1 reached gloo:all_reduce ")
    assert f"({['33%', '50%'][len(late_at) - 1]})" in found["text"]


def test_two_runs_in_one_folder_are_not_lined_up_with_each_other(tmp_path):
    for run, rank in itertools.product((1, 2), (0, 1)):
        file = packed.Packed(100 * run + rank, rank=rank, version=2)
        for call in range(5):
            file.thread().task((100 * run + call) * MS, (100 * run + call) * MS + 9, "MPI_Barrier")
        file.save(tmp_path)
    explained = trace.open(tmp_path).explain()
    assert "straggler" not in explained["verdict"]
    assert any("several runs of a rank" in one for one in explained["warnings"])


def test_the_command_prints_findings_and_how_to_see_them(tmp_path):
    simulate(
        tmp_path / "a job", 2, {(3, 1): 400, (6, 0): 300}, name="\x1b[2J[bold]", domain="collective"
    )
    lines = run_cli("explain", "a job", "--top=1", cwd=tmp_path).stdout.splitlines()
    assert lines[0].startswith(r"Rank 1 reached \x1b[2J[bold] 398 ms late at step 3")
    assert lines[1].startswith("  See: pyittbind view 'a job' --start ")
    assert lines[-1] == "1 more, of less cost: pyittbind explain 'a job' --top 0"
    start, end = trace.open(tmp_path / "a job").explain()["findings"][0]["window"]
    (shown,) = (
        trace.open(tmp_path / "a job").select(start=start, end=end, name="checkpoint").tasks()
    )
    assert shown.duration_ns > 399 * MS


def test_a_healthy_job_gets_one_line(tmp_path):
    simulate(tmp_path, 4, {})
    result = run_cli("explain", ".", cwd=tmp_path)
    assert result.stderr == "" and len(result.stdout.splitlines()) == 1
    assert result.stdout.startswith("No straggler or hang was found. Record with --auto ")


def test_ranks_without_collectives_are_not_said_to_have_no_straggler(tmp_path):
    simulate(tmp_path, 4, {(3, 1): 400}, name="exchange")
    assert (
        trace.open(tmp_path)
        .explain()["verdict"]
        .startswith(
            "No hang was found. The ranks were not compared, since they recorded no collectives."
        )
    )


def test_a_time_without_the_end_rules_out_no_hang_and_one_without_events_nothing(tmp_path):
    simulate(tmp_path, 4, {}, hangs=(9, 2))
    assert "hang" not in trace.open(tmp_path).select(end=0.05).explain()["verdict"]
    result = run_cli("explain", ".", "--start", "1000s", cwd=tmp_path)
    assert result.stdout.startswith("Nothing was checked, since the trace or the selected time")


@pytest.mark.parametrize(("start", "is_checked"), [(5, True), (9, False)])
def test_the_last_second_alone_rules_out_no_hang(tmp_path, start, is_checked):
    file = packed.Packed(version=2)
    for time in range(MS, 10_000 * MS, 500 * MS):
        file.thread().task(time, time + MS, "work")
    verdict = trace.open(file.save(tmp_path)).select(start=start).explain()["verdict"]
    assert verdict.startswith("No hang was found." if is_checked else "Nothing could be checked.")


def test_the_report_by_rank_blames_no_rank_for_waiting(tmp_path):
    simulate(tmp_path, 3, {(3, 1): 400})
    rows = {row["name"]: row for row in trace.open(tmp_path).report(by="rank")["imbalance"]}
    assert [rows[name]["rank"] for name in ("MPI_Allreduce", "step", "checkpoint")] == [1, 1, 1]
    assert "waited_for" in rows["MPI_Allreduce"] and "waited_for" not in rows["checkpoint"]


def test_the_report_by_rank_does_not_remark_on_a_trifling_wait(tmp_path):
    simulate(tmp_path, 3, {(3, 1): 1})
    rows = {row["name"]: row for row in trace.open(tmp_path).report(by="rank")["imbalance"]}
    assert "waited_for" not in rows["step"]


def test_waits_for_data_are_found_in_torch_profilers_files(tmp_path):
    save_cycle(tmp_path, range(2, 10), data_us=100_000)
    (found,) = trace.open(tmp_path).explain()["findings"]
    assert (found["kind"], found["lost_ns"]) == ("input", 700 * MS)
    assert "workers are not in the trace" in found["text"]


def test_pytorchs_own_wait_for_an_epochs_first_batch_is_no_finding(tmp_path):
    events = []
    for step in range(12):
        now = step * 500_000
        events.append(profiles.complete(f"ProfilerStep#{step}", now, 499_999, "user_annotation"))
        events.append(profiles.complete(NEXT_BATCH, now + 1, 9, "user_annotation"))
        if step % 4 == 0:
            events.append(profiles.complete(NEXT_BATCH, now + 20, 450_000, "user_annotation"))
    path = profiles.save(tmp_path / "epochs.json", profiles.profile(events))
    assert "wait for data was found" in trace.open(path).explain()["verdict"]


def test_pytorchs_own_wait_counts_once_inside_the_programs(tmp_path):
    file = packed.Packed(version=2)
    for now in range(MS, 800 * MS, 100 * MS):
        with (
            within(file.thread(), now, now + 99 * MS, "step"),
            within(file.thread(), now + 1, now + 1 + 50 * MS, "data"),
        ):
            task(file.thread(), now + 2, now + 50 * MS, NEXT_BATCH, "PyTorch")
    (found,) = trace.open(file.save(tmp_path)).explain()["findings"]
    assert found["lost_ns"] == 7 * 50 * MS


@pytest.mark.parametrize(("epoch", "kinds"), [(1, ["input"]), (4, [])])
def test_first_batches_count_only_if_the_loader_restarts_for_most(tmp_path, epoch, kinds):
    file, now = packed.Packed(version=2), MS
    for step in range(12):
        wait, args = (100 * MS, {"first": 1}) if step % epoch == 0 else (9, {})
        with within(file.thread(), now, now + wait + 10 * MS, "step"):
            task(file.thread(), now + 1, now + wait, "data", **args)
        now += wait + 10 * MS + 1
    explained = trace.open(file.save(tmp_path)).explain()
    assert [one["kind"] for one in explained["findings"]] == kinds


def test_a_collective_that_is_reported_late_does_not_make_the_next_task_a_wait(tmp_path):
    for rank in (0, 1):
        file = packed.Packed(100 + rank, rank=rank, version=2)
        with within(file.thread(), MS, 5 * MS, "optimizer"):
            task(file.thread(), MS + 1, MS + 2 + 300_000 * rank, "all_reduce", "torch.collective")
        file.save(tmp_path)
    rows = trace.open(tmp_path).report(by="rank")["imbalance"]
    assert len(rows) == 2 and not any("waited_for" in row for row in rows)
