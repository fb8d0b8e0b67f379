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
        queue = openvino.AsyncInferQueue(model, 3)
        queue.set_callback(lambda done, _: results.append(done.get_output_tensor().data[0, 0]))
        for batch in batches:
            queue.start_async(batch)
        queue.wait_all()
    assert sorted(results) == [64 * number for number in range(9)]


if __name__ == "__main__":
    work(sys.argv[1])
