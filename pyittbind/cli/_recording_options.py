"""The options of `run` that reach the program, through the variables of `_settings`."""

import argparse
from functools import partial

from pyittbind._record import _settings

# For each option: the placeholder for its value, and its help.
_VALUES = {
    "sample": ("HZ", "record every thread's Python stack HZ times a second"),
    "functions_min": ("TIME", "record Python's calls that take at least TIME, such as 50us"),
    "torch_profiler": ("FIRST:LAST", "as --torch, and merge in torch.profiler for these steps"),
    "ring": ("SECONDS", "keep only the last SECONDS, like a flight recorder"),
    "ring_size": ("SIZE", "keep only the last SIZE of each process, such as 64M (at least 1M)"),
    "max_size": ("SIZE", "stop recording a process at SIZE (default: 4G)"),
    "autocut": ("MIB", "start a new part of the recording every MIB mebibytes"),
    "filter_file": ("FILE", "SEA's list of domains, where # switches one off; updated at exit"),
    "sea": ("PREFIX", "also write SEA's format, into folders named PREFIX-<pid>"),
    "ftrace_marker": ("FILE", "write time-sync lines to FILE, the kernel's trace_marker"),
    "forward": ("TO", "also send tasks and markers to nvtx, omnitrace, rocprof-sys, roctx or auto"),
}
_LISTS = {
    "functions_in": ("PATTERNS", "record the calls in these modules, such as 'app,pandas.io'"),
    "watch": ("NAMES", "any of gc, gil, asyncio and resources, with commas between"),
    "include": ("PATTERNS", "record only these domains, such as 'python,dnnl*'"),
    "exclude": ("PATTERNS", "leave these domains out"),
    "features": ("NAMES", "any of stack, memcount and memstat, with commas between"),
}
_SWITCHES = {
    "auto": "all that is cheap enough to leave on: --sample 100, every --watch, PyTorch's steps",
    "torch": "record PyTorch's steps, layers and operators",
    "functions": "record each call of the program's own Python functions",
    "paused": "start paused, until the program resumes",
    "verbose": "let the collector say what it does, on stderr",
}


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what is recorded")
    for option, text in _SWITCHES.items():
        group.add_argument(_flag(option), action="store_true", help=text)
    group.add_argument(
        "--no-nvtx", dest="nvtx", action="store_false", help="do not record libraries that use NVTX"
    )
    for action, options in (("store", _VALUES), ("append", _LISTS)):
        for option, (metavar, text) in options.items():
            check = partial(_checked, option.removesuffix("_in"))
            group.add_argument(_flag(option), action=action, type=check, metavar=metavar, help=text)


def variables(args: argparse.Namespace) -> dict[str, str]:
    options = {name: getattr(args, name) for name in [*_VALUES, *_LISTS, *_SWITCHES, "nvtx"]}
    options["functions"] = options.pop("functions_in") or options["functions"]
    return _settings.variables(options)


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _checked(option: str, text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("must not be empty")
    try:
        return _settings.checked(option, text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error).removeprefix(f"{option} ")) from None
