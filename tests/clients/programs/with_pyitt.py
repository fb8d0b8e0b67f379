"""A script written for pyitt, which knows nothing of us."""

import pyitt


@pyitt.task(domain="pyitt app")
def decorated():
    with pyitt.task("inner", domain="pyitt app"):
        pass


def work():
    decorated()
    first = pyitt.overlapped_task("first", domain="pyitt app")
    second = pyitt.overlapped_task("second", domain="pyitt app")
    first.begin()
    second.begin()
    first.end()
    second.end()
    with pyitt.event("pyitt event"), pyitt.frame(domain="pyitt frames"):
        counter = pyitt.counter("pyitt counter", domain="pyitt app", init_value=5)
        counter.inc(3)
    pyitt.collection_control.pause()
    with pyitt.task("hidden", domain="pyitt app"):
        pass
    pyitt.collection_control.resume()


if __name__ == "__main__":
    work()
