"""Decorators that compile hot loops with Numba."""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (analyticsd[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_COMPILED = re.compile(r"numba|numpy|analyticsd\.(jit|records)")


def entry_point(function: Function) -> Function:
    """For Python to call. It keeps the GIL, which would be slow to win back; but see `gil`."""
    return _cached(function, nogil=False)


def blocking(function: Function) -> Function:
    """An entry point that waits or works for long, and so releases the GIL."""
    return _cached(function, nogil=True)


def monomorphic(entry: Function) -> Function:
    """For a caller whose arguments never change their types, dimensions or layout. Only its first
    call is checked, since that takes longer than the work does on one frame."""
    call: Callable[..., Any]

    def first(*arguments: object) -> Any:
        nonlocal call
        result, overloads = entry(*arguments), list(getattr(entry, "overloads", {}).values())
        call = overloads[0].entry_point if len(overloads) == 1 else entry
        return result

    call = first
    return cast(Function, lambda *arguments: call(*arguments))


def _cached(function: Function, nogil: bool) -> Function:
    # Numba's cache watches only the function's own file. It is filed under this name, so the
    # digest makes it notice a change in a callee too.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    dispatcher = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder for the cache is writable: compile at each start
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own would stop every start, once a power failure has cut one of its files short."""

    def load_overload(self, *arguments: object) -> Any:
        try:
            return super().load_overload(*arguments)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None


@cache
def _digest(module: str) -> str:
    """Of a module, and of all that it imports, however indirectly, which has compiled code."""
    sources, waiting = {}, [module]
    while waiting:
        path = Path(__file__).parents[1].joinpath(*waiting.pop().split(".")).with_suffix(".py")
        if (
            path.is_file()
            and path not in sources
            and _COMPILED.search(text := path.read_text("utf-8"))
        ):
            sources[path] = text
            for package, names in _IMPORT.findall(text):
                waiting += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:12]


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_context: Any, record: Any) -> Any:
    """Of a record, for a C function. Only compiled code may call it."""

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(numba.uintp))

    return numba.uintp(record), lower


def allocating(function: Function) -> Function:
    """A function that makes or returns arrays. Only its like and entry points may call it."""
    return cast(Function, numba.njit(_nrt=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def shared(function: Function) -> Function:
    """A function that stays plain Python, and that compiled code may call as well."""
    return cast(Function, register_jitable(function))


def summing(function: Function) -> Function:
    """A `compiled` function whose sums may be taken in any order, and so several at once."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "fastmath": {"reassoc"}}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def compiled(function: Function) -> Function:
    """A function that only borrows arrays, so that it need not count references to them.

    That counting would cost more than the work itself. Only compiled code may call it.
    """
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))
