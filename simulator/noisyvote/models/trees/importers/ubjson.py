"""Enough of Universal Binary JSON to read what XGBoost writes."""

import struct
from io import BytesIO
from typing import Any

import numpy as np

_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """The document, with a NumPy array for each packed array of numbers."""
    stream = BytesIO(content)
    return _value(stream, stream.read(1))


def _value(stream: BytesIO, marker: bytes) -> Any:
    if marker == b"{":
        keys = iter(lambda: stream.read(1), b"}")
        return {_text(stream, key): _value(stream, stream.read(1)) for key in keys}
    if marker == b"[":
        return _array(stream)
    if marker == b"S":
        return _text(stream, stream.read(1))
    return _CONSTANTS[marker] if marker in _CONSTANTS else _number(stream, marker)


def _array(stream: BytesIO) -> Any:
    marker = stream.read(1)
    if marker == b"$":
        form = _NUMBERS[stream.read(2)[:1]]
        size = struct.calcsize(form)
        return np.frombuffer(stream.read(size * _number(stream, stream.read(1))), form)
    if marker == b"#":
        return [_value(stream, stream.read(1)) for _ in range(_number(stream, stream.read(1)))]
    items = []
    while marker != b"]":
        items.append(_value(stream, marker))
        marker = stream.read(1)
    return items


def _text(stream: BytesIO, marker: bytes) -> str:
    return stream.read(_number(stream, marker)).decode()


def _number(stream: BytesIO, marker: bytes) -> Any:
    return struct.unpack(_NUMBERS[marker], stream.read(struct.calcsize(_NUMBERS[marker])))[0]
