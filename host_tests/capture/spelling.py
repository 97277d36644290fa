"""Frames as short strings, to compare in tests."""

from canwarden.capture import format_id


def spell(capture):
    """Each frame as `microseconds-from-the-first ID#data`, with a star if it is an attack."""
    frames = []
    for row in range(len(capture)):
        length, payload = int(capture.lengths[row]), int(capture.payloads[row])
        assert payload >> 8 * length * (not capture.remote[row]) == 0
        data = f"R{length}" if capture.remote[row] else payload.to_bytes(length, "little").hex().upper()
        star = "*" if capture.labels is not None and capture.labels[row] else ""
        frames.append(
            f"{capture.t_us[row] - capture.t_us[0]} {format_id(int(capture.ids[row]))[2:]}#{data}{star}"
        )
    return frames
