"""How much of this machine a sync may use."""

import os

# A reading process takes about 120 MB for a long filing. This many already read faster than the one writer can store.
MAX_READERS = 4


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
