"""What a collector such as VTune's receives through Intel's static part."""


def test_tasks_use_the_plain_calls_unless_they_have_a_timestamp(programs):
    calls = programs.foreign("""
        itt.task_begin("a", timestamp=0)
        with itt.task("b", domain="d", id=7, parent=6):
            itt.task_end(domain="d")
        itt.task_end()
        itt.task_end()
        clock = itt.ClockDomain(lambda: (1000, 5))
        itt.task_begin("c", timestamp=10)
        itt.task_end(timestamp=20, clock=clock)
        itt.task_begin_overlapped("o", id=3, timestamp=30)
        itt.task_end_overlapped(3, timestamp=40)
        itt.task_begin_function(0x1234)
        itt.task_group("g", id=9)
        with itt.task("never", domain="filtered"):
            itt.marker("never", domain="filtered")
            itt.Counter("never", domain="filtered").set(1)
    """)
    assert calls == [
        "task_begin python a 0 0",
        "task_begin d b 7 6",
        "task_end d",
        "task_end python",
        "task_begin_ex python 0 10 c 0 0",
        "clock_domain_create 1000",
        "task_end_ex python 1 20",
        "task_begin_overlapped_ex python 0 30 o 3 0",
        "task_end_overlapped_ex python 0 40 3",
        "task_begin_fn python 0x1234",
        "task_group python g 9 0",
    ]


def test_a_collector_that_lacks_a_call_gets_the_nearest_one(programs):
    source = """
        itt.marker("tick")
        capi = itt.capi
        capi.itt_marker(capi.itt_create_domain("d"), 0, capi.itt_create_string("c"), 1, 0)
        itt.task_begin("a", timestamp=5)
        itt.annotate(n=1)
        itt.task_end(timestamp=6)
        itt.task_begin_overlapped("o", id=1, timestamp=7).annotate(text="x")
        itt.Histogram("h").submit([1])
        with itt.track("no", "tracks"):
            pass
    """
    lacks = ["marker", "marker_ex", "task_begin_ex", "task_end_ex", "task_begin_overlapped_ex"]
    lacks += ["formatted_metadata_add", "formatted_metadata_add_overlapped"]
    assert programs.foreign(source, lacks=lacks) == [
        "event_start tick",
        "event_start c",
        "task_begin python a 0 0",
        "metadata_add_with_scope python 4 n 2 1",
        "task_end python",
        "task_begin_overlapped python o 1 0",
        "metadata_str_add python 1 text x",
    ]


def test_annotations_arrive_as_one_formatted_call_per_task(programs):
    calls = programs.foreign("""
        with itt.task("outer") as outer:
            outer.annotate(n=1, text="%s%n")
            with itt.task("inner"):
                outer.annotate(n=2, shape=(1, 2.5))
                itt.annotate(data=b"x")
            with itt.task("second"):
                itt.annotate(long="é" * 500)
        try:
            with itt.task("overlapped", id=5, overlapped=True) as task:
                task.annotate(n=3)
                raise KeyError(1)
        except KeyError:
            itt.formatted_metadata("%d", group=True)
    """)
    assert calls == [
        "task_begin python outer 0 0",
        "task_begin python inner 0 0",
        "formatted_metadata_add python data=b'x'",
        "task_end python",
        "task_begin python second 0 0",
        f"formatted_metadata_add python long={'é' * 124}...",
        "task_end python",
        "formatted_metadata_add python n=2, text=%s%n, shape=[1, 2.5]",
        "task_end python",
        "task_begin_overlapped python overlapped 5 0",
        "formatted_metadata_add_overlapped python 5 exception=KeyError: 1, n=3",
        "task_end_overlapped python 5",
        "formatted_metadata_add python [%d]",
    ]


def test_interleaved_coroutines_are_overlapped_tasks_with_their_own_ids(programs):
    source = """
        import asyncio

        async def wait(name, turns):
            with itt.task(name):
                for _ in range(turns):
                    await asyncio.sleep(0)

        async def main():
            await asyncio.gather(wait("short", 1), wait("long", 3))

        asyncio.run(main())
    """
    assert programs.foreign(source, keep=["id_create", "id_destroy"]) == [
        "id_create python 1",
        "task_begin_overlapped python short 1 0",
        "id_create python 2",
        "task_begin_overlapped python long 2 0",
        "task_end_overlapped python 1",
        "id_destroy python 1",
        "task_end_overlapped python 2",
        "id_destroy python 2",
    ]


def test_counters_use_the_calls_that_vtune_can_follow(program):
    calls = program.foreign("""
        any_number = itt.Counter("any")
        any_number.set(0)
        any_number.add(0.5)
        itt.Counter("signed", type="s32").decrement(2)
        old, new = itt.Counter("old", type="u64"), itt.Counter("new", type="u64", v3=True)
        old.increment()
        old.add(-5)
        old.destroy()
        new.set(9)
        new.increment(4)
        new.decrement()
    """)
    assert calls == [
        "counter_set_value any 8 0",
        "counter_set_value any 8 0.5",
        "counter_set_value signed 4 -2",
        "counter_inc old",
        "counter_dec_delta old 5",
        "counter_destroy old",
        "counter_set_value_v3 new 1 9",
        "counter_inc_delta_v3 new 4",
        "counter_dec_v3 new",
    ]


def test_the_other_families(programs):
    source = """
        itt.marker("m")
        itt.marker("m", scope="global", timestamp=8)
        with itt.frame("named"), itt.region("r", id=2), itt.event("e"):
            itt.frame_submit(itt.timestamp())
        itt.Id(1, 2).create().destroy(timestamp=3)
        itt.relation(1, "parent_of", 2)
        itt.relation(None, "child_of", 2)
        itt.SyncObject("s", address=16)
        itt.HeapFunction("pool").allocate(32, 100, initialized=True)
        with itt.paused():
            itt.pause("offload")
            itt.resume("offload")
        itt.set_thread_name("mine")
        itt.ignore_thread()
        itt.detach()
    """
    assert programs.foreign(source, keep=["thread_set_name", "id_create"]) == [
        "thread_set_name MainThread",
        "marker python m 3",
        "marker_ex python 0 8 m 1",
        "frame_begin_v3 python 0",
        "region_begin python r 2 0",
        "event_start e",
        f"frame_submit_v3 python 0 4242 {2**64 - 1}",
        "event_end e",
        "region_end python 2",
        "frame_end_v3 python 0",
        "id_create python 2",
        "id_destroy_ex python 0 3 2",
        "relation_add python 1 3 2",
        "relation_add_to_current python 5 2",
        "sync_create 0x10 lock s 2",
        "heap_allocate_begin pool 100 1",
        "heap_allocate_end pool 0x20 100",
        "pause",
        "pause_scoped 2",
        "resume_scoped 2",
        "resume",
        "thread_set_name mine",
        "thread_ignore",
        "detach",
    ]


def test_a_forked_child_goes_on_calling_the_inherited_collector(programs):
    calls = programs.foreign("""
        import os
        with itt.task("parent"):
            if os.fork() == 0:
                with itt.task("child"):
                    pass
                os._exit(0)
            os.wait()
    """)
    begins = ["task_begin python parent 0 0", "task_begin python child 0 0"]
    assert calls == [*begins, "task_end python", "task_end python"]
