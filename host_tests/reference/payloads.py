"""Reading and checking payloads, which are integers with byte 0 lowest."""


def signed(value, bits):
    value %= 1 << bits
    return value - (1 << bits) if value >> (bits - 1) else value


def read(payload, field):
    word = int.from_bytes(payload.to_bytes(8, "little"), "big" if field.big_endian else "little")
    value = (word >> field.shift) % (1 << field.width)
    return signed(value, field.width) if field.signed else value


def outside(value, low, high):
    return max(low - value, value - high, 0)


def miscounted(counter, before, now):
    return (read(before, counter.field) + counter.step) % counter.modulus != read(now, counter.field)


def checksum_is_wrong(checksum, payload, lengths):
    field = checksum.field
    rest = payload & ~field.mask
    units = [(rest >> shift) % (1 << field.width) for shift in range(0, 64, field.width)]
    if checksum.method in ("sum", "negated_sum"):
        expected = checksum.constant + (sum(units) if checksum.method == "sum" else -sum(units))
    elif checksum.method == "xor":
        expected = checksum.constant
        for unit in units:
            expected ^= unit
    else:
        others = [units[index] for index in range(lengths[0]) if not field.mask >> 8 * index & 1]
        expected = checksum.constant ^ crc8(others, checksum.polynomial)
    return (expected - read(payload, field)) % (1 << field.width) != 0


def crc8(message, polynomial):
    crc = 0
    for byte in message:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ (polynomial if crc & 0x80 else 0)) & 0xFF
    return crc
