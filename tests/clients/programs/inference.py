"""Nine OpenVINO inferences, "sync" or "async" by the first argument."""

import sys

import numpy as np


def work(mode="sync"):
    sys.modules["openvino_telemetry"] = None  # If installed, it would use the network.
    import openvino
    from openvino import opset13 as ops

    source = ops.parameter([1, 64], np.float32)
    product = ops.matmul(source, np.ones((64, 64), np.float32), False, False)
    model = openvino.Core().compile_model(openvino.Model([ops.relu(product)], [source]), "CPU")
    batches = [np.full((1, 64), number, np.float32) for number in range(9)]
    results = []
    if mode == "sync":
        results += [model(batch)[0][0, 0] for batch in batches]
    else:
        # With a Python callback, OpenVINO can deadlock as it frees the model: it holds the GIL
        # while it joins a thread that needs the GIL to drop the callback.
        requests = [model.create_infer_request() for _ in range(3)]
        for first in range(0, len(batches), len(requests)):
            for request, batch in zip(requests, batches[first:], strict=False):
                request.start_async(batch)
            for request in requests:
                request.wait()
                results.append(request.get_output_tensor().data[0, 0])
    assert sorted(results) == [64 * number for number in range(9)]


if __name__ == "__main__":
    work(sys.argv[1])
