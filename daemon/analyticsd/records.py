"""Typed rows that Python and compiled code share: NumPy records, declared like dataclasses."""

import struct
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol, TypeVar, get_origin, overload

import numpy as np

R = TypeVar("R", bound="Record")
T = TypeVar("T")

NONE = -1  # in place of an index

# NumPy's, typed so that what they make can be declared as a `Table` or `Grid`.
empty: Callable[..., Any] = np.empty
zeros: Callable[..., Any] = np.zeros

if TYPE_CHECKING:

    class _Void:  # so that only the declared fields pass the type checker
        def item(self) -> tuple[Any, ...]: ...

else:
    _Void = np.void


class Record(_Void):
    """A field is a number, a `Record`, or `Annotated[its type, its NumPy format]`."""

    DTYPE: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        names, formats = list(cls.__annotations__), list(map(_format, cls.__annotations__.values()))
        # NumPy does not align a subclass's fields, so they are laid out on plain stand-ins.
        plain = [(np.int64, (f.itemsize // 8,)) if f.names else f for f in formats]
        padded = np.dtype([*zip(names, plain, strict=True), ("_end", np.int64, 0)], align=True)
        offsets = [padded.fields[name][1] for name in names]  # type: ignore[index]
        layout = {"names": names, "formats": formats, "offsets": offsets}
        cls.DTYPE = np.dtype((cls, layout | {"itemsize": padded.itemsize}))
        for name in names:
            setattr(cls, name, _field(name))

    @classmethod
    def new(cls: type[R], **fields: object) -> R:
        """The other fields are zero."""
        record = cls.table(1)[0]
        for name, value in fields.items():
            setattr(record, name, value)
        return record

    @classmethod
    def table(cls: type[R], length: int) -> "Table[R]":
        table: Any = np.zeros(length, cls.DTYPE)
        return table  # type: ignore[no-any-return]

    @classmethod
    def packer(cls) -> Callable[..., bytes]:
        """From a flat record's fields to its bytes, several times faster than NumPy."""
        formats = [cls.DTYPE[name].char for name in cls.__annotations__]
        packed = struct.Struct("".join(formats))
        assert packed.size == cls.DTYPE.itemsize
        return packed.pack

    def clone(self: R) -> R:
        table = self.table(1)
        table[0] = self
        return table[0]


class Table(Protocol[T]):
    """A one-dimensional array of records or numbers. A field's name gives its column."""

    @overload
    def __getitem__(self, index: int, /) -> T: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Table[T]": ...
    @overload
    def __getitem__(self, index: str, /) -> np.ndarray[Any, Any]: ...
    @overload
    def __setitem__(self, index: int, record: T, /) -> None: ...
    @overload
    def __setitem__(self, index: slice, records: "Table[T]", /) -> None: ...
    def __iter__(self) -> Iterator[T]: ...
    def __len__(self) -> int: ...
    def copy(self) -> "Table[T]": ...
    def tolist(self) -> list[Any]: ...


class Grid(Protocol[T]):
    """The same in two dimensions."""

    @overload
    def __getitem__(self, index: int, /) -> Table[T]: ...
    @overload
    def __getitem__(self, index: tuple[int, int], /) -> T: ...
    @overload
    def __getitem__(self, index: str | tuple[list[int], int], /) -> np.ndarray[Any, Any]: ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...


def grown(table: T, *least: int) -> T:
    """The array, or a copy padded with zeros if its first axes are shorter than `least`."""
    array: Any = table
    shape = (*map(max, array.shape, least), *array.shape[len(least) :])
    if shape == array.shape:
        return table
    larger = zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger  # type: ignore[no-any-return]


def _format(hint: Any) -> np.dtype[Any]:
    annotated = get_origin(hint) is Annotated
    format_: np.dtype[Any] = np.dtype(
        hint.__metadata__[0] if annotated else getattr(hint, "DTYPE", hint)
    )
    return format_


def _field(name: str) -> property:
    def get(record: Any) -> Any:
        return record[name]

    def set_(record: Any, value: Any) -> None:
        record[name] = value

    return property(get, set_)
