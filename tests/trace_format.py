"""Takes trace files apart and builds them, byte by byte, from docs/format.md alone."""

import ctypes
import struct
from collections import namedtuple

DEFINITIONS, STACKS, CHECKPOINT, EVENTS, INDEX, END = range(1, 7)
COMPRESSED, ESSENTIAL, OPENS_SEGMENT = 1, 2, 0x100
FILE_HEADER_SIZE, BLOCK_HEADER_SIZE = 40, 56
U64, I32, STRING = 4, 7, 13

Block = namedtuple("Block", "kind offset end events")

zstd = ctypes.CDLL("libzstd.so.1")
xxhash = ctypes.CDLL("libxxhash.so.0")
xxhash.XXH3_64bits.restype = ctypes.c_uint64


def checksum(data):
    return xxhash.XXH3_64bits(bytes(data), ctypes.c_size_t(len(data)))


def blocks(data):
    offset = FILE_HEADER_SIZE
    while offset < len(data):
        kind, stored_size, events = struct.unpack_from("<4xH2xI36xI", data, offset)
        end = offset + BLOCK_HEADER_SIZE + stored_size
        yield Block(kind, offset, end, events)
        offset = end


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def sized(data):
    return varints(len(data)) + data


def file_header(version=1, features=0):
    start = b"\x89WEFT\r\n\x1a" + struct.pack("<IIQQ", version, features, 0, 0)
    return start + struct.pack("<Q", checksum(start))


def block(kind, payload, flags=0, events=0, size=None, times=(0, 0)):
    start = b"\xf7Blk" + struct.pack(
        "<HHIIQQQQI", kind, flags, len(payload), size or len(payload), *times, 0,
        checksum(payload), events,
    )
    return start + struct.pack("<I", checksum(start) & 0xFFFFFFFF) + payload


def ending(size, headers, end_time):
    """The index and the end mark, for blocks with these headers that come to `size` bytes."""
    index = block(INDEX, bytes(8) + b"".join(headers))
    mark = struct.pack("<QQ", size, size + len(index))
    return index + block(END, mark, times=(end_time, end_time))


def builtin_type(number, facility, name, *fields):
    """The record of a type. A field is a name and a kind."""
    encoding = sized(facility) + sized(name) + varints(0, 0, 1, len(fields))
    for field, kind in fields:
        encoding += sized(field) + varints(0, kind, 0, 0)
    return varints(2) + sized(varints(number) + sized(encoding))


def one_event(number, *columns):
    """A block with one event, at time 0, of thread 6 in process 5."""
    columns = [b"\0", b"\0", b"", b"", *columns]
    tables = varints(1, 1, 0, 5, 6, 0) + varints(1, number, 1) + varints(*map(len, columns))
    return block(EVENTS, tables + b"".join(columns), events=1)


def packed_block(kind, payload, **header):
    room = ctypes.create_string_buffer(len(payload) + 1000)
    size = zstd.ZSTD_compress(room, ctypes.c_size_t(len(room)), payload,
                              ctypes.c_size_t(len(payload)), 1)
    return block(kind, room.raw[:size], COMPRESSED, size=len(payload), **header)


def decompressed(data):
    """The same trace with plain payloads and no index, which a fuzzer can take hold of."""
    parts = [data[:FILE_HEADER_SIZE]]
    for old in blocks(data):
        flags, size, *times = struct.unpack_from("<6xH4xIQQ", data, old.offset)
        payload = data[old.offset + BLOCK_HEADER_SIZE:old.end]
        if flags & COMPRESSED:
            plain = ctypes.create_string_buffer(size)
            zstd.ZSTD_decompress(plain, ctypes.c_size_t(size), payload,
                                 ctypes.c_size_t(len(payload)))
            payload = plain.raw
        if old.kind != INDEX:
            parts.append(block(old.kind, payload, flags & ~COMPRESSED, old.events, times=times))
    return b"".join(parts)
