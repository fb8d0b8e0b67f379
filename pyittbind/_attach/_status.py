"""What the annotations are attached to."""

import os

from pyittbind._attach import _accelerator, _binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dataclasses import KW_ONLY, dataclass

    from pyittbind._attach._loader import Route
else:
    from pyittbind._public import dataclass_on_first_use as dataclass

    Route = str


@dataclass(frozen=True)
class Status:
    """The result of `status()`. It is true while a collector is attached."""

    attached: bool
    collector: str | None
    """The attached collector's path."""
    own_collector: bool
    """Whether that is pyittbind's, rather than VTune's or another."""
    route: Route
    """Where Intel's static part comes from: "built" with us, "ittapi", "pyitt", or "direct"."""
    static_part: str | None
    reason: str | None
    """Why no collector is attached."""
    accelerator: bool
    if TYPE_CHECKING:
        _: KW_ONLY
    nvtx_tool: str | None = None
    """The NVTX tool, such as Nsight Systems, that the annotations are sent to."""
    receives_nvtx: bool = False
    """Whether libraries that use NVTX are pointed at pyittbind's collector."""

    def __bool__(self) -> bool:
        return self.attached

    def __str__(self) -> str:
        sent = f"sent to {self.nvtx_tool}" if self.nvtx_tool else ""
        nvtx = sent or ("received by the collector" if self.receives_nvtx else "")
        return (
            f"collector: {self.collector or f'none, because {self.reason}'}\n"
            f"static part: {self.static_part or 'none'} ({self.route})\n"
            f"accelerator: {'on' if self.accelerator else 'off'}"
        ) + (nvtx and f"\nNVTX: {nvtx}")


def status() -> Status:
    """Says which static part and collector are in use, or why none is."""
    from pyittbind._attach import _loader, _nvtx

    outcome = _binding.outcome
    if outcome is None:
        late = os.environ.get(_binding.VARIABLE)
        state = "was set after pyittbind was imported" if late else "is not set"
        reason = f"{_binding.VARIABLE} {state}"
        outcome = _loader.Outcome(None, _loader.find_static_part(), reason=reason)
    return Status(
        attached=bool(_binding.attached),
        collector=outcome.collector,
        own_collector=_binding.own,
        route=outcome.static_part.route,
        static_part=outcome.static_part.path,
        reason=outcome.reason,
        accelerator=_accelerator.available,
        nvtx_tool=_binding.nvtx_tool,
        receives_nvtx=_nvtx.names_our_collector(),
    )
