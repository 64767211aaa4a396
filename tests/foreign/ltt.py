"""LTT 2.2 and 2.3, and the two forms of early LTTV."""

import struct
from dataclasses import dataclass

MAGIC = 0x00D6B7ED
EPOCH = 1_000_000_000
EVERYTHING = 2**64 - 1
MONTAVISTA = 0x004C564D
(START, SYSCALL_ENTRY, SYSCALL_EXIT, TRAP_ENTRY, TRAP_EXIT, IRQ_ENTRY, IRQ_EXIT, SCHEDCHANGE,
 KERNEL_TIMER, SOFT_IRQ, PROCESS, FILE_SYSTEM, TIMER, MEMORY, SOCKET, IPC, NETWORK, BUFFER_START,
 BUFFER_END, NEW_EVENT, CUSTOM, CHANGE_MASK, HEARTBEAT) = range(23)


def timeval(microseconds):
    return (0, 0) if microseconds is None else divmod(EPOCH * 10**6 + microseconds, 10**6)


@dataclass
class Ltt:
    order: str = "<"
    arch: int = 1
    system: int = 1
    minor: int = 3
    layout: int = 3
    size: int = 4096
    details: int = EVERYTHING
    log_cpuid: bool = False
    use_tsc: bool = False
    flight: bool = False

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def event(self, number, time, layout="", *values, tail=b"", cpu=0):
        has_cpu = self.log_cpuid and number not in (START, BUFFER_START)
        body = bytes([cpu] * has_cpu) + self.pack("BI" + layout, number, time, *values) + tail
        return body + self.pack("H", 19 if number == BUFFER_END else len(body) + 2)

    def start(self):
        masks = struct.pack("<QQ", 0x7FFFFF, self.details)
        flags = [self.log_cpuid, self.use_tsc] + [self.flight] * (self.layout == 3)
        return self.event(START, 0, "IIIIBBI", MAGIC, self.arch, 0, self.system, 2, self.minor,
                          self.size, tail=masks + bytes(flags))

    def buffer(self, events, begin=0, end=1000, cycles=(0, 0), first=True):
        """Its times are in microseconds. What is unused is stale, not zero."""
        data = self.event(BUFFER_START, 0, "IIII", *timeval(begin), cycles[0], 0)
        data += self.start() * first + b"".join(events)
        slack = self.size - len(data)
        data += self.event(BUFFER_END, 0, "III", *timeval(end), cycles[1])
        return data.ljust(self.size - 4, b"\x07") + self.pack("I", slack)


@dataclass
class Lttv:
    """The directory form."""

    order: str = "<"
    late: bool = False
    size: int = 1024
    arch_size: str = "ILP32"

    def event(self, number, counter, layout="", *values):
        return struct.pack(self.order + "HI" + layout, number, counter % 2**32, *values)

    def stamp(self, number, microseconds, cycles):
        seconds, fraction = timeval(microseconds)
        return self.event(number, cycles, "IIQI", seconds, fraction * (1000 if self.late else 1),
                          cycles, 0)

    def block(self, events, begin=0, end=1000, cycles=(0, 1_000_000)):
        data = self.stamp(17, begin, cycles[0]) + b"".join(events)
        trailer = self.size - len(data) - 30 * self.late
        data += self.stamp(18, end, cycles[1])
        return data.ljust(self.size - 4, b"\0") + struct.pack(self.order + "I", trailer)

    def write(self, folder, files):
        endian = "LITTLE_ENDIAN" if self.order == "<" else "BIG_ENDIAN"
        system = (f'\ufeff<system\r\nmachine="i686" arch_size="{self.arch_size}"\r\n'
                  f'\r\nendian="{endian}" ltt_block_size="{self.size}">A "note</system>\r\n')
        for name, data in {"info/system.xml": system, **files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return folder


@dataclass
class Prototype:
    order: str = "<"
    size: int = 512
    cpu: int = 0

    def event(self, number, counter, layout="", *values):
        return struct.pack(self.order + "BI" + layout, number, counter % 2**32, *values)

    def block(self, events, begin=0, end=1000, cycles=(0, 1_000_000), first=True):
        data = struct.pack(self.order + "5I", *timeval(begin), cycles[0], 0, len(events) + first)
        if first:
            data += struct.pack(self.order + "4I3BI2BI", 1, 0, 1, MAGIC, 4, 0, 1, 0, 2, self.cpu,
                                self.size)
        footer = struct.pack(self.order + "5I", 0, *timeval(end), cycles[1] % 2**32, 0)
        return (data + b"".join(events)).ljust(self.size - 20, b"\x07") + footer


# A facility in each language, with every kind of field.
PAINT_XML = """\ufeff<facility name=paint>\r
<description>It's "art"</description>\r
\r
<event name=stroke><description>A stroke</description><struct>
  <field name="colour"><enum size=1><label name=RED value=1/><label name=GREEN/></enum></field>
  <field name=points><sequence lengthsize=1><typeref name=point/></sequence></field>
  <field name=tags><array size=2><string/></array></field>
  <field name=width><float size=4/></field>
  <field name=id><uint size=long format="%lx"/></field>
  <field name=extra><union typecodesize=1>
    <field name=a><int size=1/></field><field name=b><string/></field></union></field>
</struct></event>
<type name=point><struct><field name=x><int size=2/></field></struct></type>
</facility>"""
PAINT_EVENTS = b"""\xef\xbb\xbf// A comment\r
    event(paint, "A \\"stroke\\"", field(c, "Colour", colour), /* another */\r
          field(xs, "Points", sequence(2, int(medium))), field(s, "", array(1, string("%s"))));
\r
    event(TRACE_EV_SCHEDCHANGE, "", change); event(tick, "No fields");
    type(colour, enum(1, "%d", (RED = 1, GREEN)));
    type(change, struct(field(o, "", uint(4)), field(i, "", uint(4)), field(s, "", uint(4))));
"""
