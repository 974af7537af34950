"""One MAVLink 2 connection, on the one endpoint that was asked for."""

import os
import re
import socket
from collections.abc import Iterator
from typing import Any

from tracker_ros.errors import InputError

os.environ.setdefault("MAVLINK20", "1")  # pymavlink picks its protocol on import; the tracking status needs 2
os.environ.setdefault("MAVLINK_DIALECT", "common")
try:
    from pymavlink import mavutil
except ImportError as error:
    raise SystemExit("The MAVLink bridge needs pymavlink: pip install pymavlink pyserial") from error

mavlink = mavutil.mavlink
# pymavlink takes more, and guesses: a bare address listens, and the name of a program is run.
_ENDPOINT = re.compile(r"(udpin|udpout):(?P<host>[\w.-]+):(?P<port>\d{1,5})|(?P<device>/dev/[^,]+)(,(?P<baud>\d+))?")
_MESSAGES_PER_POLL = 200  # a busy link must not starve the node


class Link:
    """Sends through `mav`, and polls without blocking. Raises InputError if the endpoint cannot be opened."""

    def __init__(self, endpoint: str, system_id: int, component_id: int) -> None:
        parts = _ENDPOINT.fullmatch(endpoint)
        if parts is None or not 0 < int(parts["port"] or 1) < 65536:
            raise InputError(
                f"endpoint must be udpout:HOST:PORT, udpin:ADDRESS:PORT or /dev/NAME,BAUD, not {endpoint!r}"
            )
        identity = {"source_system": system_id, "source_component": component_id, "autoreconnect": True}
        try:
            if parts["device"]:
                self._connection = mavutil.mavserial(parts["device"], int(parts["baud"] or 57600), **identity)
            else:
                socket.gethostbyname(parts["host"])  # pymavlink would drop every message to a misspelt one in silence
                self._connection = mavutil.mavlink_connection(endpoint, **identity)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot open {endpoint}: {error}") from error
        self.mav = self._connection.mav

    def commands(self) -> Iterator[Any]:
        """Yield the commands that have come for us. Raises OSError while the link is down."""
        for _ in range(_MESSAGES_PER_POLL):
            if (message := self._connection.recv_msg()) is None:
                return
            if (
                message.get_type() in ("COMMAND_LONG", "COMMAND_INT")
                and message.target_system in (0, self.mav.srcSystem)
                and message.target_component in (0, self.mav.srcComponent)
            ):
                yield message

    def close(self) -> None:
        self._connection.close()
