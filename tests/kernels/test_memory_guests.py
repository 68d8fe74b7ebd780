"""--heap and --gpu on the oldest kernels, and the shim on arm64 and for an ordinary user."""

from heap_support import FORMS, THREADS, assert_exact, assert_gpu_forms, figures
from job import RECORD
from scenario import Program, Scenario
from test_guests import in_guests, setting
from test_trace_guests import OLDEST

HEAP = (Scenario("heap", Program("heap.c", "-O2 -g -pthread"), {}),)
DRIVER = Program("stand_in_libcuda.c", "-O2 -shared -fPIC -Wl,-soname,libcuda.so.1",
                 name="libcuda.so.1")
GPU = (Scenario("gpu", Program("gpu.c", "-O2 -g"), {}, helpers=(DRIVER,)),)
EXACT = f"{RECORD} --no-cpu --budget 100 --heap=1"


@in_guests("heap-shim", setting("perf_event_paranoid", 2),
           f"su user -c '{EXACT} -- ./heap forms threads'", guests=OLDEST[1:], scenarios=HEAP)
def test_the_shim_is_exact_without_privilege(outcome):
    outcome.assert_succeeded()
    assert_exact(outcome.recording, {**FORMS, **THREADS})


@in_guests("heap-marks", f"{EXACT} -- ./heap forms", guests=OLDEST[:1], scenarios=HEAP)
def test_the_shim_is_exact_on_the_bpf_back_end(outcome):
    outcome.assert_succeeded()
    assert outcome.capture["backend"] == "bpf"
    assert figures(outcome.recording, FORMS) == FORMS


@in_guests("memory-uprobes", f"LD_LIBRARY_PATH=. {EXACT} --heap-method uprobes --gpu -- "
           "sh -c './heap forms; exec ./gpu forms'", guests=OLDEST, scenarios=HEAP + GPU)
def test_uprobes_are_exact_on_the_heap_and_on_a_stand_in_driver(outcome):
    outcome.assert_succeeded()
    assert_exact(outcome.recording, FORMS)
    assert_gpu_forms(outcome.recording)
