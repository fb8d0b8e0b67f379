"""Metadata: values attached to the current task, to an id, or to a wider scope."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._annotations._markers import SCOPES
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _handles, _ids, _table, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind._annotations._markers import Scope
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Value


@shortcut
def annotate(**values: Value) -> None:
    """Attaches numbers, text, bytes or arrays of numbers to the innermost task around the call."""
    checked = _values.all_checked(values)
    if not _binding.attached:
        return
    if task := _table.current():
        _table.annotate(task, checked)
    elif handle := _handles.live(None):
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
        return
    task = _table.current() if code == SCOPES["task"] else 0
    facts = _table.describe(task)
    if facts.kind == _table.OVERLAPPED:
        if facts.sent:
            _values.send(facts.domain, facts.id, key, checked)
    elif task and not facts.on_this_thread:
        _table.annotate(task, {key: checked})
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
    task = _table.current()
    facts = _table.describe(task)
    itt, arguments = (
        _binding.itt,
        (_handles.string("[%s]" if group else "%s"), _arguments.encode(text)),
    )
    if id is not None:
        target = _ids.native(id, handle, zero_is_none=False)
        itt.formatted_metadata_add_overlapped(handle, target, *arguments)
    elif facts.kind == _table.OVERLAPPED:
        if facts.sent:
            itt.formatted_metadata_add_overlapped(facts.domain, facts.id, *arguments)
    elif task and not facts.on_this_thread:
        _table.annotate(task, {"details": text})
    elif task and (domain is None or facts.domain == handle):
        if facts.sent:
            itt.formatted_metadata_add(facts.domain, *arguments)
    elif _binding.own:
        # Our collector reads a format's arguments only inside a task of the same domain.
        _values.send(handle, SCOPES["task"], "details", text)
    else:
        itt.formatted_metadata_add(handle, *arguments)
