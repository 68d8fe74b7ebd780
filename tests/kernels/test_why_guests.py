"""`sonde why` and `sonde jitter` on the oldest kernel, and without privileges."""

import json

from job import RECORD
from test_guests import AMD64, GUESTS, in_guests, setting
from test_scheduler_guests import SCHEDULING
from why_support import why


@in_guests("why", f"{RECORD} --sched --trace provoke_hog -- ./scheduling preempted",
           guests=GUESTS[:1], scenarios=SCHEDULING)
def test_a_traced_function_is_explained(outcome):
    outcome.assert_succeeded()
    (miss,) = why(outcome.recording, "--deadline", "20ms")["late"]
    assert miss["cause"] == "preempted" and miss["culprit"].startswith("hog (tid")


@in_guests("jitter", """
    (while [ ! -e done ]; do sleep 0.1; echo; done) | ./scheduling hog >/dev/null &
    sonde jitter -d 1s --period 2ms --cpu 0 --priority 5 --json
    touch done
    wait""", guests=GUESTS[:1], scenarios=SCHEDULING)
def test_jitter_blames_the_thread_that_held_the_cpu(outcome):
    outcome.assert_succeeded()
    late = json.loads(outcome.stdout)["late"]
    assert sum(miss["culprit"].startswith("hog (tid") for miss in late) >= 3


@in_guests("jitter-user", setting("perf_event_paranoid", 3),
           "su user -c 'sonde jitter -d 200ms --period 2ms --json'", guests=(AMD64,), scenarios=())
def test_an_ordinary_user_gets_jitters_figures_and_is_told_what_they_lack(outcome):
    outcome.assert_succeeded()
    answer = json.loads(outcome.stdout)
    assert answer["priority"] == 0 and answer["cpus"][0]["count"] > 50
    assert any("sudo" in note for note in answer["notes"])
