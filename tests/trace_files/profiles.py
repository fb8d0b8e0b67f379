"""Writes small traces in Chrome's JSON, some of them laid out as torch.profiler's are."""

import gzip
import json

BASE_NS = 1_790_000_000 * 10**9
HOST, STREAM = {"pid": 400, "tid": 400}, {"pid": 0, "tid": 7}


def complete(name, start, duration, category="cpu_op", place=HOST, **args):
    times = {"ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}


def flow(phase, number, time, place=HOST, category="ac2g"):
    binding = {"bp": "e"} if phase == "f" else {}
    return {"ph": phase, "id": number, "ts": time, "cat": category, **place, **binding}


def title(what, place, **args):
    return {"ph": "M", "name": what, **place, "args": args}


def training_step():
    shapes = {"Input Dims": [[32, 64], [64]], "Input type": ["float", "float"], "External id": 2}
    backward = {"pid": 400, "tid": 401}
    return [
        title("process_name", HOST, name="python"),
        title("thread_name", backward, name="autograd"),
        complete("step", 100, 100, "user_annotation"),
        complete("aten::linear", 110.001, 40, **shapes),
        flow("s", 1, 110.001, category="fwdbwd"),
        complete("cudaLaunchKernel", 120, 5, "cuda_runtime"),
        flow("s", 1, 120),
        complete("cudaStreamSynchronize", 160, 30, "cuda_runtime"),
        flow("f", 2, 160),
        complete("LinearBackward", 210, 20, place=backward),
        flow("f", 1, 210, backward, "fwdbwd"),
        complete("step", 130, 50, "gpu_user_annotation", STREAM),
        complete("gemm", 130, 20, "kernel", STREAM, grid=[8, 1, 1], occupancy=0.5),
        flow("f", 1, 130, STREAM),
        complete("Stream Sync", 140, 45, "cuda_sync", STREAM),
        complete("early relu", 145, 15, "kernel", STREAM),
        complete("Memcpy DtoH", 170, 10, "gpu_memcpy", {"pid": 1, "tid": 20}),
        complete("PyTorch Profiler (0)", 90, 900, "Trace", {"pid": "Spans", "tid": "Profiler"}),
        {"ph": "i", "s": "g", "name": "Record Window End", "pid": "", "tid": "", "ts": 990},
    ]


def profile(events=None, rank=0, base=BASE_NS):
    return {
        "schemaVersion": 1,
        "distributedInfo": {"rank": rank},
        "host_name": f"node-{rank}",
        "baseTimeNanoseconds": base,
        "traceEvents": training_step() if events is None else events,
        "traceName": "profile",
    }


def save(path, document):
    data = document if isinstance(document, bytes) else json.dumps(document, indent=1).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path
