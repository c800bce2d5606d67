"""Recorded connections, and peers that play either side of them. It follows docs/wire.md, not the C code."""

import contextlib
import hmac
import io
import socket
import socketserver
import struct
import threading
from dataclasses import dataclass, field, replace

import msgpack
from clusters import PATIENCE
from stage import lacks

TOKEN = "a token of the first release"
HEAD = struct.Struct("<HHIIQ")
HELLO, PROOF, CALL, REPLY, ERROR, PING, PONG = range(1, 8)
NONCE, SIGNATURE = 5, 1  # tags


def unpack(content):
    return msgpack.unpackb(content, strict_map_key=False)


@dataclass
class Frame:
    kind: int
    call: int
    serial: int
    message: dict
    parts: list = field(default_factory=list)

    def __bytes__(self):
        message = msgpack.packb(self.message)
        head = HEAD.pack(self.kind, self.call, len(message), len(self.parts), self.serial)
        sizes = struct.pack(f"<{len(self.parts)}Q", *map(len, self.parts))
        return head + sizes + message + b"".join(part + bytes(-len(part) % 64) for part in self.parts)


def read_frames(stream):
    while len(head := stream.read(HEAD.size)) == HEAD.size:
        kind, call, size, num_parts, serial = HEAD.unpack(head)
        sizes = struct.unpack(f"<{num_parts}Q", stream.read(8 * num_parts))
        message = unpack(stream.read(size))
        yield Frame(kind, call, serial, message, [stream.read(n + -n % 64)[:n] for n in sizes])


def proof(side, hellos):
    """`hellos` are the client's and the server's."""
    signed = f"feedline {side}\0".encode() + b"".join(hello.message[NONCE] for hello in hellos)
    return Frame(PROOF, 0, hellos[0].serial, {SIGNATURE: hmac.digest(TOKEN.encode(), signed, "sha256")})


class Recording:
    """One connection: its `hellos`, its `requests` in order, and its `replies` by their serials."""

    def __init__(self, folder, name):
        sent, received = (
            [*read_frames(io.BytesIO((folder / f"wire/{name}.{way}").read_bytes()))]
            for way in ("sent", "received")
        )
        self.hellos = sent[0], received[0]
        self.requests = [frame for frame in sent if frame.kind == CALL]
        self.replies = {frame.serial: frame for frame in received if frame.kind == REPLY}

    def reply_like(self, request):
        return next(reply for reply in self.replies.values() if reply.call == request.call)


def substituted(value, new):
    """With each number and text that is a key of `new` replaced."""
    if isinstance(value, dict):
        return {tag: substituted(member, new) for tag, member in value.items()}
    return [substituted(item, new) for item in value] if isinstance(value, list) else new.get(value, value)


def learn_ids(old, new, ids):
    """Pairs off the large numbers: ids are random, and differ from run to run."""
    if isinstance(old, dict) and isinstance(new, dict):
        for tag in old.keys() & new.keys():
            learn_ids(old[tag], new[tag], ids)
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            learn_ids(*pair, ids)
    elif isinstance(old, int) and isinstance(new, int) and min(old, new) > 2**32:
        ids.setdefault(old, new)


class OldCaller:
    """Greets a server as the recording's caller did. `ids` maps the recorded ids to the server's."""

    def __init__(self, address, recording, ids):
        host, _, port = address.rpartition(":")
        with socket.create_connection((host, int(port)), PATIENCE) as connection:
            self.stream, self.recording, self.ids = connection.makefile("rwb"), recording, ids
        hellos = recording.hellos[0], self.exchange(recording.hellos[0])
        assert self.exchange(proof("client", hellos)) == proof("server", hellos)

    def exchange(self, frame):
        """The answer, unless the frame wants none."""
        self.stream.write(bytes(frame))
        self.stream.flush()
        if not frame.serial:
            return None
        answer = next(answer for answer in read_frames(self.stream) if answer.kind != PING)
        assert answer.kind != ERROR, f"{frame} got {answer}"
        return answer

    def replay(self, *requests):
        """Each reply must say all that the recorded one did."""
        for request in requests:
            if reply := self.exchange(replace(request, message=substituted(request.message, self.ids))):
                recorded = self.recording.replies[request.serial].message
                learn_ids(recorded, reply.message, self.ids)
                flaws = lacks(reply.message, substituted(recorded, self.ids))
                assert not flaws, f"in the reply to call {request.call}: {flaws}"

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stream.close()


class OldServer(socketserver.ThreadingTCPServer):
    """Greets as the recording's server did. `answer(request)` gives a reply, or None to hold the call."""

    daemon_threads = True

    def __init__(self, recording, answer):
        super().__init__(("127.0.0.1", 0), OldHandler)
        self.hello, self.answer = recording.hellos[1], answer
        self.address = "{}:{}".format(*self.server_address)
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class OldHandler(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            frames = read_frames(self.rfile)
            hellos = next(frames), self.server.hello
            self.wfile.write(bytes(hellos[1]))
            assert next(frames) == proof("client", hellos)
            self.wfile.write(bytes(proof("server", hellos)))
            for frame in frames:
                reply = replace(frame, kind=PONG) if frame.kind == PING else self.server.answer(frame)
                if reply:
                    self.wfile.write(bytes(replace(reply, serial=frame.serial)))
