"""The agent protocol, written a second time from src/wire/agent_protocol.h, and ways to spoil it.

A frame is a list: its type, and then its fields.
"""

import struct

MARKER = b"\x01slicerun agent\x01"
SURVEY, START, CREDIT, TELL, STOP, HEARTBEAT = range(1, 7)
HELLO, SURVEYED, OUTPUT, STATUS, EXITED, DONE, NOTICE, SIGNAL = range(7, 15)
EDGES = [0, 1, 2, 3, 9, 127, 255, 256, 2**31 - 1, 2**31, 2**32 - 1]


def encode_field(field):
    if isinstance(field, int):
        return struct.pack("<I", field)
    if isinstance(field, list):
        return encode_field(len(field)) + b"".join(map(encode_field, field))
    if isinstance(field, tuple):
        return b"".join(map(encode_field, field))
    data = field.encode() + b"\0" if isinstance(field, str) else field
    return encode_field(len(data)) + data


def encode(*frames):
    payloads = [(kind, encode_field(tuple(fields))) for kind, *fields in frames]
    return b"".join(struct.pack("<IB", len(data), kind) + data for kind, data in payloads)


def receive(stream):
    """(type, payload), or None at the end."""
    if header := stream.read(5):
        size, kind = struct.unpack("<IB", header)
        return kind, stream.read(size)
    return None


def spoil_field(rng, field):
    if isinstance(field, int):
        return rng.choice(EDGES)
    if isinstance(field, list):
        return rng.choice([[], field * 2, len(field) + 1])
    return rng.choice(["", "%s%n\t\n", "x" * 5000, b"", b"\xff\0\0", rng.choice(EDGES)])


def spoil(rng, frames):
    """One change to the order of the frames, or to one frame's type or fields."""
    frames = [list(frame) for frame in frames]
    index = rng.randrange(len(frames))
    frame = frames[index]
    way = rng.randrange(8)
    if way == 0:
        del frames[index]
    elif way == 1:
        frames.insert(rng.randrange(len(frames) + 1), frame)
    elif way == 2 or len(frame) == 1:
        frame[0] = rng.randrange(15)
    elif way == 3:
        del frame[rng.randrange(1, len(frame)) :]
    else:
        at = rng.randrange(1, len(frame))
        frame[at] = spoil_field(rng, frame[at])
    return frames
