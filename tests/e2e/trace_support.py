"""What was planted in traced.c and waits.c, for recordings from this machine and from guests."""

from probe_support import query, span_counts

MS = 1_000_000
COUNTED = {"t_tiny": 30, "t_outer": 4, "t_nap": 12, "t_tail_to_hidden": 4, "t_tail_to_traced": 4,
           "t_tail_to_library": 4, "t_recurse": 20, "t_loop": 4, "t_split": 4}
AT_ONCE = {"t_tiny": 15, "fegetround": 21}


def assert_counts(recording):
    """The scenario "counts", with all of COUNTED traced."""
    counts = span_counts(recording)
    assert {name: counts.get(name) for name in COUNTED} == COUNTED
    assert span_counts(recording, "is_open") == {"t_tail_to_library": 4}  # through a pointer
    least = dict(query(recording, "SELECT name, min(duration_ns) FROM spans "
                                  "WHERE NOT is_open GROUP BY 1"))
    assert least["t_outer"] >= 4 * MS and least["t_nap"] >= 2 * MS
    assert all(least[name] >= 3 * MS for name in COUNTED if name.startswith("t_tail"))


def assert_waits(recording, mutex_address):
    waits = query(recording, "SELECT name, duration_ns, argument FROM spans "
                             "WHERE thread = 'waiter' ORDER BY start_ns")
    assert [name for name, _, _ in waits] == [
        "mutex wait", "condition wait", "barrier wait", "semaphore wait"]
    assert all(duration_ns >= 20 * MS for _, duration_ns, _ in waits)
    assert waits[0][2] == mutex_address
