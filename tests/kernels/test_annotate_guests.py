"""An arm64 recording is annotated on this machine."""

from annotate_support import annotate, assert_beta_is_annotated
from job import RECORD
from test_guests import ARM64, CHAIN, in_guests


@in_guests("annotate", f"{RECORD} -- ./gcc-O2 20", guests=(ARM64,))
def test_arm64_code_is_disassembled(outcome, tmp_path):
    outcome.assert_succeeded()
    CHAIN.install(tmp_path, "arm64")
    [beta] = annotate(outcome.recording, "beta", "--symfs", tmp_path)
    assert_beta_is_annotated(beta, tmp_path / CHAIN.name, "aarch64-linux-gnu-objdump")
