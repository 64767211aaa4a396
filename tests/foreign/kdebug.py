"""Apple's kdebug files, versions 0 to 3."""

import struct
from dataclasses import dataclass

START, END = 1, 2
V1, V2, V3, V3_KERNEL = 0x55AA0101, 0x55AA0200, 0x55AA0300, 0x1000


def chunk(tag, payload, length=None):
    header = struct.pack("<IIQ", tag, 1, len(payload) if length is None else length)
    return header + payload + bytes(-len(payload) % 8)


def cpu_entries(cpus, name_size=8):
    return b"".join(struct.pack(f"<II{name_size}s", number, name != "AP", name.encode())
                    for number, name in enumerate(cpus))


@dataclass
class Kdebug:
    bits: int = 64

    @property
    def word(self):
        return "Q" if self.bits == 64 else "I"

    def record(self, ticks, tid, debugid, *args, cpu=0):
        args = (*args, 0, 0, 0, 0)[:4]
        if self.bits == 64:
            return struct.pack("<6QIIQ", ticks, *args, tid, debugid, cpu, 0)
        return struct.pack("<Q6I", ticks | cpu << 56, *args, tid, debugid)

    def string(self, ticks, tid, debugid, text, *leading, phases=True):
        size = self.bits // 2
        data = struct.pack(f"<{len(leading)}{self.word}", *leading) + text.encode()
        pieces = [data[at:at + size].ljust(size, b"\0") for at in range(0, len(data), size)]
        last = len(pieces) - 1
        return [
            self.record(ticks, tid, debugid | phases * (START * (i == 0) | END * (i == last)),
                        *struct.unpack(f"<4{self.word}", piece))
            for i, piece in enumerate(pieces)
        ]

    def thread_map(self, threads):
        return b"".join(struct.pack(f"<{self.word}i20s", tid, pid, name.encode())
                        for tid, pid, name in threads)

    def v0(self, records, threads=()):
        return struct.pack("<I", len(threads)) + self.thread_map(threads) + b"".join(records)

    def v1(self, records, threads=(), cpus=(), padded=None):
        data = struct.pack("<IiQI", V1, len(threads), 1_500_000_000, 0)
        data += b"\xaa" * 4 * (self.bits == 64 if padded is None else padded)
        data += self.thread_map(threads)
        end = len(data) + 4096 - len(data) % 4096
        if cpus:
            data += struct.pack("<II", V1, len(cpus)) + cpu_entries(cpus)
        return data.ljust(end, b"\0") + b"".join(records)

    def v2(self, records, threads=(), frequency=10**9):
        header = struct.pack("<II12xIQ256x", V2, len(threads), self.bits == 64, frequency)
        data = header + self.thread_map(threads)
        return data.ljust(len(data) + 4096 - len(data) % 4096, b"\0") + b"".join(records)

    def v3(self, records, threads=(), cpus=(), timebase=(1, 1), kernel=False, others=b""):
        """The records are in two chunks, the later half first."""
        fixed = struct.pack("<IIQQIIII", *timebase, 0, 0, 0, 0, 0, self.bits == 64)
        if kernel:
            data = chunk(V3_KERNEL, fixed + chunk(0x1C00, cpu_entries(cpus)))
        else:
            data = chunk(V3, fixed)
            data += chunk(0x1C00, struct.pack("<II", V2, len(cpus)) + cpu_entries(cpus, 32))
        data += chunk(0x1D00, self.thread_map(threads)) + chunk(0x2000, b"")
        for half in (records[len(records) // 2:], records[:len(records) // 2]):
            payload = b"".join(half)
            data += chunk(0x1E00, bytes(8) + payload, len(payload) if kernel else None)
        return data + others
