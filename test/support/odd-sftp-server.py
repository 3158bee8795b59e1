"""An SFTP subsystem that forwards to OpenSSH's. Its argument names how it differs.

short-reads: it offers no extensions, and answers each read with at most 5,000 bytes.
mailbox:     it removes a file when a handle that has read it is closed.
"""

import os
import struct
import subprocess
import sys
import threading

VERSION, OPEN, CLOSE, READ, HANDLE = 2, 3, 4, 5, 102
server = subprocess.Popen(["/usr/lib/openssh/sftp-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
paths_by_request, paths_by_handle = {}, {}


def relay(source, sink, change):
    while length := source.read(4):
        packet = change(source.read(struct.unpack(">I", length)[0]))
        sink.write(struct.pack(">I", len(packet)) + packet)
        sink.flush()
    os._exit(0)


def shortened(packet):
    return packet[:-4] + min(packet[-4:], struct.pack(">I", 5000)) if packet[0] == READ else packet


def without_extensions(packet):
    return packet[:5] if packet[0] == VERSION else packet


def removing_on_close(packet):
    kind, request_id = packet[0], packet[1:5]
    first_field = packet[9 : 9 + int.from_bytes(packet[5:9], "big")]
    if kind == OPEN:
        paths_by_request[request_id] = first_field
    elif kind == HANDLE and request_id in paths_by_request:
        paths_by_handle[first_field] = paths_by_request.pop(request_id)
    elif kind == CLOSE and os.path.isfile(path := paths_by_handle.pop(first_field, b"")):
        os.remove(path)
    return packet


on_request, on_reply = {"short-reads": (shortened, without_extensions), "mailbox": (removing_on_close,) * 2}[sys.argv[1]]
threading.Thread(target=relay, args=(sys.stdin.buffer, server.stdin, on_request)).start()
relay(server.stdout, sys.stdout.buffer, on_reply)
