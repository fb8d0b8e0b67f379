"""Metadata: values attached to the current task, to an id, or to a wider scope."""

from __future__ import annotations

import sys

from pyittbind import _arguments
from pyittbind._annotations import _nested, _tasks
from pyittbind._annotations._markers import SCOPES
from pyittbind._attach import _binding
from pyittbind._core import _handles, _ids, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind._annotations._markers import Scope
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Value


def annotate(**values: Value) -> None:
    """Attaches numbers, text, bytes or arrays of numbers to the innermost task around the call."""
    checked = _values.all_checked(values)
    if not _binding.attached:
        return
    if span := _tasks.current_overlapped(sys._getframe(1)):
        span._attach(checked)
    elif not _nested.attach(0, checked) and (handle := _handles.live(None)):
        # Python has no task open on this thread, but native code may have one.
        for key, value in checked.items():
            _values.send(handle, SCOPES["task"], key, value)


def metadata(
    key: Name,
    value: Value,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    scope: Scope | None = None,
) -> None:
    """Sends one typed value: to the open task `id`, or to a scope, by default the current task."""
    key, domain = _handles.checked_name(key, "key"), _handles.checked_domain(domain)
    checked, id = _values.checked(value, key), _ids.checked(id)
    if id and scope is not None:
        raise ValueError("give an id or a scope, not both")
    code = _arguments.choice("task" if scope is None else scope, SCOPES, "scope")
    if not (_binding.attached and (handle := _handles.live(domain))):
        return
    if id:
        _values.send(handle, _ids.native(id, handle), key, checked)
    elif code == SCOPES["task"] and (span := _tasks.current_overlapped(sys._getframe(1))):
        if span._handle:
            _values.send(span._handle, span._native_id, key, checked)
    else:
        _values.send(handle, code, key, checked)


def formatted_metadata(
    text: str, *, domain: DomainName = None, id: AnyId | None = None, group: bool = False
) -> None:
    """Sends text, which is never a format, to the current task or the overlapped task `id`.

    With `group`, VTune can group tasks by it. VTune takes one such call, or `annotate`, per task.
    """
    text, domain, id = (
        _arguments.text(text, "text"),
        _handles.checked_domain(domain),
        _ids.checked(id),
    )
    if not (_binding.attached and (handle := _handles.live(domain))):
        return
    innermost = _binding.lib.OpenTask()
    _binding.shim.pyittbind_find(0, innermost)
    itt, arguments = (
        _binding.itt,
        (_handles.string("[%s]" if group else "%s"), _arguments.encode(text)),
    )
    if id is not None:
        target = _ids.native(id, handle, zero_is_none=False)
        itt.formatted_metadata_add_overlapped(handle, target, *arguments)
    elif span := _tasks.current_overlapped(sys._getframe(1)):
        if span._handle:
            itt.formatted_metadata_add_overlapped(span._handle, span._native_id, *arguments)
    elif innermost.domain and (domain is None or innermost.domain == handle):
        if innermost.sent:
            itt.formatted_metadata_add(innermost.domain, *arguments)
    elif _binding.own:
        # Our collector reads a format's arguments only inside a task of the same domain.
        _values.send(handle, SCOPES["task"], "details", text)
    else:
        itt.formatted_metadata_add(handle, *arguments)
