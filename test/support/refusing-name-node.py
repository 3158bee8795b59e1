# Acts like a NameNode that requires Kerberos: it reads only the connection's header, answers with a fatal error, and
# closes, which resets the connection. It prints its port.
import socket
import struct

server = socket.create_server(('127.0.0.1', 0))
print(server.getsockname()[1], flush=True)
# An RpcResponseHeader with the call id 1, the status FATAL, an exception's class and its message.
header = bytes([8, 1, 16, 2, 34, 1]) + b'E' + bytes([42, 8]) + b'KERBEROS'
frame = bytes([len(header)]) + header
while True:
    client, _ = server.accept()
    client.recv(7)
    client.send(struct.pack('>I', len(frame)) + frame)
    client.close()
