"""binding.py LIBWEFT emits each [declaration, fields in hex] of a JSON list on its input."""

import ctypes
import json
import sys

weft = ctypes.CDLL(sys.argv[1])
weft.weft_emitter_new.restype = ctypes.c_void_p

weft.weft_phase(b"binding")
for declaration, fields in json.load(sys.stdin):
    emitter = ctypes.c_void_p(weft.weft_emitter_new(declaration.encode()))
    packed = bytes.fromhex(fields)
    weft.weft_emitter_write(emitter, packed, ctypes.c_size_t(len(packed)))
    weft.weft_emitter_free(emitter)
