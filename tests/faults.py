"""Things that go wrong with files."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk(room=200):
    """No file can grow beyond `room` bytes: the system fails the write halfway."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def cuts(path, count=20):
    """Leave `path` cut short at each of several lengths, from nothing to nearly all, and then whole."""
    whole = path.read_bytes()
    for length in range(0, len(whole) - 30, len(whole) // count + 1):
        path.write_bytes(whole[:length])
        yield length
    path.write_bytes(whole)
