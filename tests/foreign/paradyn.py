"""The records of Paradyn's run-time library."""

import struct

LAYOUTS = {"sparc": (">", 4), "i386": ("<", 0), "x86-64": ("<", 4)}
WALL = 759_000_000_000_000


def paradyn(layout, wall, kind, form="", *values, process=0):
    order, padding = LAYOUTS[layout]
    payload = struct.pack(order + form, *values)
    payload += b"\xee" * (-len(payload) % 4)
    header = struct.pack(order + "iqqhh", 0, WALL + wall, process, kind, len(payload))
    return header + b"\xee" * padding + payload
