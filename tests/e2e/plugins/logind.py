"""As much of logind, and of systemd, as a delay inhibitor needs: logind.py BUS DIRECTORY

It notes "held" and "released" in DIRECTORY/calls, and announces what DIRECTORY/shutdown says.
"""

import os
import select
import sys
import time
from pathlib import Path

from jeepney import DBusAddress, HeaderFields, new_method_return, new_signal
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

MANAGER = DBusAddress("/org/freedesktop/login1", interface="org.freedesktop.login1.Manager")
LIFE_SECONDS = 300
directory = Path(sys.argv[2])
bus = open_dbus_connection(sys.argv[1], enable_fds=True)
for name in ("org.freedesktop.login1", "org.freedesktop.systemd1"):
    bus.send_and_get_reply(message_bus.RequestName(name))
limit_seconds, inhibitors, deadline = 5, list[int](), time.monotonic() + LIFE_SECONDS


def note(text: str) -> None:
    with open(directory / "calls", "a") as calls:
        print(f'{{"method": "{text}"}}', file=calls)


while time.monotonic() < deadline:
    if (order := directory / "shutdown").exists():
        bus.send(new_signal(MANAGER, "PrepareForShutdown", "b", (order.read_text() == "begins",)))
        order.unlink()
    for ended in select.select(inhibitors, [], [], 0)[0]:
        inhibitors.remove(ended)
        note("released")
    try:
        call = bus.receive(timeout=0.05)
    except TimeoutError:
        continue
    method = call.header.fields.get(HeaderFields.member)
    if method == "Get":
        bus.send(new_method_return(call, "v", (("t", limit_seconds * 1_000_000),)))
    elif method == "KillUnit":
        [drop_in] = Path("/run/systemd/logind.conf.d").glob("*.conf")
        limit_seconds = int(drop_in.read_text().partition("InhibitDelayMaxSec=")[2])
    elif method == "Inhibit" and call.body[::3] == ("shutdown", "delay"):
        ours, theirs = os.pipe()
        bus.send(new_method_return(call, "h", (theirs,)))
        os.close(theirs)
        inhibitors.append(ours)
        note("held")
