"""An SFTP subsystem that forwards to OpenSSH's, but offers no extensions and answers each read with at most 5,000 bytes."""

import os
import struct
import subprocess
import sys
import threading

VERSION, READ = 2, 5
server = subprocess.Popen(["/usr/lib/openssh/sftp-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def relay(source, sink, change):
    while length := source.read(4):
        packet = change(source.read(struct.unpack(">I", length)[0]))
        sink.write(struct.pack(">I", len(packet)) + packet)
        sink.flush()
    os._exit(0)


def shortened(packet):
    return packet[:-4] + min(packet[-4:], struct.pack(">I", 5000)) if packet[0] == READ else packet


threading.Thread(target=relay, args=(sys.stdin.buffer, server.stdin, shortened)).start()
relay(server.stdout, sys.stdout.buffer, lambda packet: packet[:5] if packet[0] == VERSION else packet)
