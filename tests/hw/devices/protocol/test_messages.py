"""The protocol as its page gives it."""

import re
from pathlib import Path

import serial

from support.devices import emulated

PAGE = Path(__file__).parents[4] / "docs/reference/protocol.md"


def test_the_documented_exchange_is_the_rtls_byte_for_byte():
    exchange = re.findall(r"^> (.+)\n< (.+)$", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(exchange) == 5
    with emulated("verilator").started() as (name, _), serial.Serial(name, timeout=10) as port:
        for request, reply in exchange:
            port.write(bytes.fromhex(request))
            assert port.read(len(reply.split())).hex(" ") == reply
