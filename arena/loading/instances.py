"""Decides which import each instance of a plugin comes from, so that no two share any state."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from arena.loading.code import Code, top_level
from arena.loading.imports import Import
from arena.loading.objects import Copier
from arena.loading.private import PrivateImport
from arena.loading.shared import SHARED

# In a "tournament", instances share the ordinary import for as long as that does no harm. With "apart", and in the
# user's "own" process, only the first has it. A "check" before a tournament has it only if it is untouched.
Use = Literal["tournament", "apart", "own", "check"]

WATCHED_CALLS = frozenset({1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 23, 32, 45, 64})


class ObjectGroup:
    """What some entries were given in Python. It is copied together, so that what they share is shared in a copy."""

    def __init__(self, values: list[dict[str, Any]], whole: Iterable[str] = (), sent: Copier | None = None) -> None:
        self.values = values
        self.whole = set(whole)
        self.sent = sent  # in a worker, what it was made from
        self._copier = sent
        self.spare: list[PrivateImport] = []
        weakref.finalize(self, _close_all, self.spare)

    @property
    def is_copied(self) -> bool:
        return self._copier is not None

    def copier(self) -> Copier:
        """It copies the values as they were when it was first asked for."""
        self._copier = self._copier or Copier(self.values, self.whole, is_local=True)
        return self._copier

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.sent or Copier(self.values, self.whole, is_local=False).checked(),)


def _received(copier: Copier) -> ObjectGroup:
    copy = copier.copy()
    group = ObjectGroup(copy.objects, sent=copier)
    group.spare.append(copy)
    return group


def _close_all(imports: list[PrivateImport]) -> None:
    while imports:
        imports.pop().close()


@dataclass(eq=False)
class Objects:
    """One entry's part of a group."""

    group: ObjectGroup
    index: int = 0

    def values(self, source: Import) -> dict[str, Any]:
        found: dict[str, Any] = (source.objects if isinstance(source, PrivateImport) else self.group.values)[self.index]
        return found

    @cached_property
    def reach(self) -> Copier:
        return self.group.sent or Copier([self.values(SHARED)], (), is_local=True)


class Origin(NamedTuple):
    """Where an entry's users' code comes from."""

    code: Code | None
    objects: Objects | None

    def overlaps(self, other: Origin) -> bool:
        """Whether the two lead to a common place where state can be kept."""
        if self.objects and other.objects and self.objects.group.sent:
            return self.objects.group is other.objects.group
        if self.objects and other.objects and self.objects.reach.variables & other.objects.reach.variables:
            return True
        return any(
            one.code and not two.modules().isdisjoint(one.code.files) for one, two in ((self, other), (other, self))
        )

    def modules(self) -> set[str]:
        return set(self.code.files if self.code else ()) | (self.objects.reach.modules if self.objects else set())


_spare: weakref.WeakKeyDictionary[Code, list[PrivateImport]] = weakref.WeakKeyDictionary()
_homes: dict[Code, PrivateImport] = {}
current = ContextVar["Instances | None"]("instances", default=None)


def home_of(code: Code) -> Import:
    """The ordinary import, or for code that cannot have its own names, the one that takes its place."""
    if SHARED.offers(code):
        return SHARED
    if code not in _homes:
        _homes[code] = PrivateImport(code.name)
    _homes[code].load(code)
    return _homes[code]


def forget_everything() -> None:
    """Have a forked worker import users' code for itself."""
    SHARED.adopted.clear()
    SHARED.forget(SHARED.names())
    for imports in (list(_homes.values()), *_spare.values()):
        _close_all(imports)
    _homes.clear()


class Instances:
    """The instances of one match, or of one check."""

    def __init__(self, use: Use, outer: Instances | None) -> None:
        self.use: Use = outer.use if outer else use
        self.reserved: dict[Any, Import] = {}  # for the next instance of an entry
        self.by_agent: dict[int, tuple[Origin, Import]] = {}
        self.must_repeat = False  # instances turned out to share state, and will be kept apart from now on
        self._at_home: list[Origin] = list(outer._at_home) if outer else []
        self._sharing: list[Code] = outer._sharing if outer else []  # one for each instance of the ordinary import
        self._private: list[tuple[list[PrivateImport], PrivateImport]] = []
        self._changed: set[str] = set()

    def take(self, origin: Origin, *, is_instance: bool = True) -> Import:
        """The import for one more instance."""
        code, objects = origin
        if self._is_home_free(origin):
            source = home_of(code) if code and self.use == "own" else SHARED
            if source is SHARED or not objects:
                self._at_home += [origin] * is_instance
                SHARED.in_use += [code] if code else []
                self._sharing += [code] if code and is_instance else []
                return source
        spare = objects.group.spare if objects else _spare.setdefault(code, [])  # type: ignore[arg-type]
        if spare:
            private = spare.pop()
        else:
            private = objects.group.copier().checked().copy() if objects else PrivateImport(code and code.name)
        self._private.append((spare, private))
        return private

    def reserve(self, entry: object, origin: Origin) -> None:
        """Take the import for an entry's next instance now, and note its objects as they are before the match."""
        if origin.objects:
            origin.objects.group.copier()
        if any(origin):
            self.reserved[entry] = self.take(origin)

    def beside(self, agent: int, origin: Origin) -> Import:
        """The import for a metric. If it uses any code of the agent with this id, it must see the agent's copy."""
        theirs, source = self.by_agent.get(agent, (Origin(None, None), SHARED))
        is_sent = bool(origin.objects and origin.objects.group.sent)
        can_join = not origin.objects or (source is SHARED and not is_sent) or (theirs.objects and source is not SHARED)
        if not (can_join and theirs.overlaps(origin)):
            return self.take(origin, is_instance=False)
        if source is SHARED and origin.code and not SHARED.offers(origin.code):
            return self.take(origin, is_instance=False)
        SHARED.in_use += [origin.code] if origin.code and source is SHARED else []
        return source

    def _is_home_free(self, origin: Origin) -> bool:
        code, objects = origin
        if objects and (objects.group.sent or self.use == "check"):
            return False
        if code and self.use != "own" and not SHARED.offers(code):
            return False
        if code and self.use == "check":
            return SHARED.adopted.isdisjoint(code.files) and not SHARED.changed(SHARED.reach([code]))
        if code and self.use == "tournament" and not (objects or code.is_stateful):
            return True
        return not any(map(origin.overlaps, self._at_home))

    def watching(self, stop: Callable[[], None]) -> Callable[[Any, int], Any]:
        """A wrapper for a match's first calls. It notices a variable that is changed, and later changed back."""
        calls = 0

        def wrap(call: Any, seat: int) -> Any:
            def watched(argument: Any) -> Any:
                nonlocal calls
                result = call(argument)
                calls += 1
                if calls in WATCHED_CALLS:
                    self._changed |= SHARED.changed(self._shared_by_two())
                if calls == max(WATCHED_CALLS):
                    stop()
                return result

            return watched

        return wrap

    def _shared_by_two(self) -> set[str]:
        seen: set[str] = set()
        twice: set[str] = set()
        for code in self._sharing if len(self._sharing) > 1 else ():
            reach = {name for name in SHARED.reach([code]) if code.root(top_level(name))}
            twice |= seen & reach
            seen |= reach
        return twice

    def close(self, *, is_outermost: bool) -> None:
        """Keep what is unchanged for the next match, and forget the rest."""
        for spare, private in self._private:
            if self.use == "check" or private.changed_in_match(private.names()):  # a game's classes travel by value
                private.close()
            else:
                spare.append(private)
        if is_outermost and self.use in ("tournament", "apart") and SHARED.in_use:
            twice = self._shared_by_two()
            changed = SHARED.changed_in_match(SHARED.reach(SHARED.in_use)) | self._changed
            if changed & twice and self.use == "tournament":
                self.must_repeat = True
                for code in self._sharing:
                    code.is_stateful = True
            SHARED.forget(changed)


@contextmanager
def instances(use: Use) -> Iterator[Instances]:
    """The time during which instances are built and used. Inside another such time, they are further ones of that."""
    outer = current.get()
    made = Instances(use, outer)
    token = current.set(made)
    try:
        with SHARED.adding_folders(SHARED.in_use):
            yield made
    finally:
        current.reset(token)
        made.close(is_outermost=outer is None)
        if outer is None:
            SHARED.in_use.clear()
