"""Domains and strings: the objects that stand for them, and the collector's handles."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _accelerator, _binding
from pyittbind._core import _threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, TypeAlias

    from typing_extensions import Self

    from pyittbind._lib import IttDomain, IttString

    Name: TypeAlias = "str | StringHandle"
    DomainName: TypeAlias = "str | Switchable | None"
    DomainState: TypeAlias = tuple[int, bool, IttDomain]

DEFAULT_DOMAIN = "python"
# The cache is emptied at this size. The collector keeps every name, so they can be looked up again.
_MOST_CACHED_STRINGS = 1 << 16

# Names with a request's id in them must not pile up in our collector. So only the first names get a
# lasting handle at once, and later ones when they are used often. The others are passing names:
# each call hands over their text.
_LASTING_AT_ONCE = 1 << 13
_MOST_LASTING = 1 << 15
_LONGEST_LASTING = 1024
_USES_TO_LAST = 100
_MOST_COUNTED = 1 << 14
PASSING_NAME = 0x70617373

_TEN_DEEP: Any = ((((((((((int,),),),),),),),),),)

_strings: dict[str, int] = {}
# How often each passing name was used lately, by its hash.
_uses: dict[int, int] = {}
_domains: dict[str, int] = {}
_domain_states: dict[DomainName, DomainState] = {}


class Named:
    """A class with one object per name. The collector is told of it only when it is used."""

    __slots__ = ("__weakref__", "_name")
    _instances: ClassVar[dict[str, Any]]
    _name: str

    def __new__(cls, name: str) -> Self:
        name = _arguments.text(name, "name")
        found: Self | None = cls._instances.get(name)
        if found is not None:
            return found
        made = object.__new__(cls)
        made._prepare(name)
        # Another thread may have made one meanwhile, and then both must return the same.
        winner: Self = cls._instances.setdefault(name, made)
        return winner

    def _prepare(self, name: str) -> None:
        self._name = name

    @classmethod
    def get(cls, name: str) -> Self | None:
        """The object for `name`, or None if it has not been created."""
        return cls._instances.get(_arguments.text(name, "name"))

    @property
    def name(self) -> str:
        return self._name

    def destroy(self) -> None:
        """Drops this object from the cache. References to it go on working."""
        with _binding.lock():
            if self._instances.get(self._name) is self:
                del self._instances[self._name]

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._name,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r})"


class StringHandle(Named):
    """A name, accepted wherever a str is. A str is as fast; this is for code written to ITT."""

    __slots__ = ()
    _instances: ClassVar[dict[str, Any]] = {}


class Switchable(Named):
    """The state of a `Domain`, which adds the annotations as methods."""

    __slots__ = ("_enabled",)
    _instances: ClassVar[dict[str, Any]] = {}

    def _prepare(self, name: str) -> None:
        self._name = name
        self._enabled = True

    @property
    def enabled(self) -> bool:
        """Set to False to drop this domain's Python annotations. Open tasks still end."""
        return self._enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._enabled = bool(value)
        _domains_changed()

    def destroy(self) -> None:
        super().destroy()
        _domains_changed()


def _domains_changed() -> None:
    with _binding.lock():
        _domain_states.clear()
    if _accelerator.available:
        _accelerator.native.forget_domains()


def checked_name(name: object, what: str = "name") -> str:
    if type(name) is str:
        return name
    return name._name if isinstance(name, StringHandle) else _arguments.text(name, what)


def checked_domain(domain: object) -> DomainName:
    if domain is None or isinstance(domain, Switchable):
        return domain
    if isinstance(domain, str):
        return _arguments.text(domain, "domain")
    raise _arguments.wrong_type("domain", "a Domain or a str", domain)


def domain_name(domain: DomainName) -> str:
    if domain is None:
        return DEFAULT_DOMAIN
    return domain if isinstance(domain, str) else domain._name


# The functions below may be called only while a collector is attached.


def leave_room() -> None:
    """Raises RecursionError if the recursion limit is fewer than ten calls away.

    Up to Python 3.11, ctypes turns a RecursionError in its own calls into an ArgumentError, which
    the program would not expect. isinstance() uses one level of recursion for each nested tuple.
    """
    isinstance(None, _TEN_DEEP)


def string(name: Name) -> int:
    """The collector's handle for a name."""
    text = name if isinstance(name, str) else name._name
    handle = _strings.get(text)
    if handle is None:
        leave_room()
        if len(_strings) >= _MOST_CACHED_STRINGS:
            _strings.clear()
        handle = _strings[text] = _binding.itt.string_handle_create(_arguments.encode(text)) or 0
    return handle


def lasting_string(name: Name) -> int | None:
    """As `string`, but returns None if the name is to be a passing one."""
    if type(name) is not str:
        return string(name)
    handle = _strings.get(name)
    if handle is not None:
        return handle
    count = len(_strings) if len(name) <= _LONGEST_LASTING else _MOST_LASTING
    # Only `string` escapes a NUL or a lone surrogate.
    if count < _LASTING_AT_ONCE or not _binding.own or not _is_plain_text(name):
        return string(name)
    if count >= _MOST_LASTING:
        return None
    if len(_uses) >= _MOST_COUNTED:
        _uses.clear()
    uses = _uses[hash(name)] = _uses.get(hash(name), 0) + 1
    return string(name) if uses >= _USES_TO_LAST else None


def _is_plain_text(name: str) -> bool:
    return name.isprintable() or _arguments.encode(name).decode() == name


class _PassingHandle(int):
    """The address of `struct`, which lives as long as this number does."""

    struct: IttString


def string_for_call(name: Name) -> int:
    """A handle for a task's name, a marker's or a key. Keep the result until the call returns."""
    handle = lasting_string(name)
    if handle is not None:
        return handle
    leave_room()
    struct = _binding.lib.IttString(str(name).encode(), tag=PASSING_NAME)
    passing = _PassingHandle(struct.address())
    passing.struct = struct
    return passing


def domain_state(domain: DomainName) -> DomainState:
    """A domain's handle, its `enabled`, and the collector's struct for it, which has its flags."""
    return _domain_states.get(domain) or _look_up(domain)


def _look_up(domain: DomainName) -> DomainState:
    name = domain_name(domain)
    leave_room()
    with _binding.lock():
        if name not in _domains:
            _domains[name] = _binding.itt.domain_create(_arguments.encode(name)) or 0
        handle, struct = _domains[name], _binding.lib.IttDomain
        fields = struct.from_address(handle) if handle else struct()
        switch = domain if isinstance(domain, Switchable) else Switchable._instances.get(name)
        state = _domain_states[domain] = (handle, switch is None or switch._enabled, fields)
    return state


def introduce_thread() -> None:
    """Tells the collector about this thread, if this is its first event."""
    leave_room()
    _threads.introduce()


def live(domain: DomainName, *, stateful: bool = False) -> int:
    """The domain's handle, or 0 if it is switched off or nothing is recording.

    A `stateful` call changes a total that the collector keeps, such as a counter's. It is sent even
    while nothing is recording, so that the total is right when a recording starts.
    """
    leave_room()
    if not (stateful or _binding.listening.value):
        return 0
    handle, is_on, fields = domain_state(domain)
    if not (is_on and fields.flags):
        return 0
    _threads.introduce()
    return handle
