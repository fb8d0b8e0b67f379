"""A script written for ittapi, which knows nothing of us."""

import ittapi


@ittapi.task("decorated", domain="ittapi app")
def decorated():
    with ittapi.task("inner", domain="ittapi app"):
        pass


def work():
    decorated()
    first = ittapi.overlapped_task("first", domain="ittapi app")
    second = ittapi.overlapped_task("second", domain="ittapi app")
    first.begin()
    second.begin()
    first.end()
    second.end()
    with ittapi.event("ittapi event"):
        pass
    ittapi.collection_control.pause()
    with ittapi.task("hidden", domain="ittapi app"):
        pass
    ittapi.collection_control.resume()


if __name__ == "__main__":
    work()
