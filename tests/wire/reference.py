"""The HTML standard's steps for reading an event stream, done slowly, to hold ours against."""

import re


def standard_events(stream):
    found, data = [], None
    *lines, _unfinished = re.split(rb"\r\n|\n|\r", stream.removeprefix(b"\xef\xbb\xbf"))
    for line in lines:
        field, _, value = line.partition(b":")
        if not line:
            found += [] if data is None else [data.removesuffix(b"\n")]
            data = None
        elif field == b"data":
            data = (data or b"") + value.removeprefix(b" ") + b"\n"
    return found
