"""Writes TFRecord files and tf.Example messages, without TensorFlow."""

import struct


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame_header(length):
    packed = struct.pack("<Q", length)
    return packed + checksum(packed)


def tfrecord(*payloads):
    return b"".join(frame_header(len(payload)) + payload + checksum(payload) for payload in payloads)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def nested(number, *contents):
    """A length-delimited field."""
    content = b"".join(contents)
    return varint(number << 3 | 2) + varint(len(content)) + content


def texts(*values):
    return nested(1, *(nested(1, value) for value in values))


def floats(*values, packed=True):
    items = [struct.pack("<f", value) for value in values]
    return nested(2, nested(1, *items)) if packed and items else nested(2, *(b"\x0d" + i for i in items))


def integers(*values, packed=True):
    items = [varint(value) for value in values]
    return nested(3, nested(1, *items)) if packed and items else nested(3, *(b"\x08" + i for i in items))


def entry(name, value):
    return nested(1, nested(1, name.encode()), nested(2, value))


def example(**features):
    return nested(1, *(entry(name, feature) for name, feature in features.items()))


def feature_lists(**lists):
    """Joined to an `example`, it makes a SequenceExample."""
    return nested(2, *(entry(name, b"".join(nested(1, s) for s in steps)) for name, steps in lists.items()))
