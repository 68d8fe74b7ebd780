"""The store's upkeep and its faults. Flush N has the function fN, so each can be told from all."""

import itertools
import os
import random
import shutil
import stat
import subprocess
import threading
import time
import zlib
from pathlib import Path

import pytest

from history_support import (DAY, HEALTH, HOUR, MINUTE, NOON, REOPEN, as_text, flush, generate, ns,
                             plant, plant_command, rfc3339, sample, tidy)
from support import parse_folded, sonde, started, total

YEAR = 365 * DAY
HEADER_BYTES = 48


def numbered(numbers, start=NOON, pace=HOUR):
    return [flush(start + pace * i, sample(f"f{number}", 1)) for i, number in enumerate(numbers)]


def parse_numbers(text):
    stacks = parse_folded(text)
    assert all(stack.value == 1 for stack in stacks), "a flush was counted twice"
    return sorted(int(stack.frames[0][1:]) for stack in stacks)


def stored(data, *flags):
    result = sonde("export", data, "--format", "folded", *flags)
    assert not result.stderr
    return parse_numbers(result.stdout)


def files(data):
    return sorted((Path(data) / "store").iterdir())


def planter(*wrapper, **settings):
    return started(*wrapper, *plant_command(**settings), stdin=subprocess.PIPE, text=True,
                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def give(tool, *lines):
    """Gives the store's counts of digests: written, pending and dropped."""
    tool.stdin.write(as_text(*lines, HEALTH))
    tool.stdin.flush()
    return tuple(int(count) for count in tool.stdout.readline().split()[1:])


def test_older_data_gets_coarser_steps():
    def two_minutes(start):
        return [flush(start + 10 * i, sample("work", 1)) for i in range(12)]

    starts = [NOON + DAY * day for day in range(17)] + [NOON + 16 * DAY + HOUR]
    data = plant(map(two_minutes, starts), tidy())
    for start, step in ((starts[0], 120), (starts[3], MINUTE), (starts[15], MINUTE),
                        (starts[16], 10), (starts[17], 10)):
        report = data.report("--from", rfc3339(start), "--to", rfc3339(start + 10 * MINUTE),
                             "--step", "1s")
        assert (report["history"]["step_ns"], report["capture"]["samples"]) == (ns(step), 12)


def test_the_outlet_merges_and_expires_by_itself():
    with planter(retention={"age": "2d"}) as tool:
        for number in itertools.count():
            give(tool, numbered([number], NOON + number * HOUR))
            if number > 60 and stored("data")[0] > 0 and any(
                    path.suffix == ".60s" for path in files("data")):
                break
            assert number < 5000


def test_data_expires_by_age():
    data = plant(numbered(range(100)), tidy(), retention={"age": "1d"})
    oldest = stored(data)[0]
    assert stored(data) == list(range(oldest, 100))
    assert 99 - 24 - 6 <= oldest <= 99 - 23


def test_data_expires_by_size():
    data = plant(generate(NOON, HOUR, cores=0.2), tidy(), retention={"size": "256K"})
    assert 128 << 10 < sum(path.stat().st_size for path in files(data)) <= 256 << 10
    history = data.report()["history"]
    assert history["to"] == rfc3339(NOON + HOUR) and history["from"] > rfc3339(NOON)
    assert total(data.stacks()) == 198 * history["covered_ns"] // ns(10)


@pytest.mark.parametrize("first, second", [
    (NOON, NOON), (NOON, NOON - 3 * HOUR), (NOON, NOON + 20 * YEAR), (5, NOON), (NOON, 5)])
def test_a_stepped_clock_loses_nothing(first, second):
    data = plant(numbered(range(8), first), numbered(range(8, 16), second), tidy(),
                 retention={"age": "1d"})
    assert stored(data) == list(range(16))
    assert data.report()["history"]["covered_ns"] == ns(160)


def test_boots_with_a_stale_clock_do_not_age_the_data():
    boots = [(numbered([2 * i + 1], NOON + 20 * i - 2 * DAY), REOPEN,
              numbered([2 * i + 2], NOON + 20 * i + 10), REOPEN) for i in range(16)]
    assert stored(plant(numbered([0]), REOPEN, boots, tidy())) == list(range(33))


def test_data_from_a_wrong_clock_expires_in_its_turn():
    data = plant(numbered([0], NOON + 20 * YEAR), numbered([1], 5), numbered(range(2, 50)), tidy(),
                 retention={"age": "1d"})
    assert stored(data)[0] > 1


def test_memory_is_not_doubled_where_the_clock_repeats_a_time():
    data = plant([flush(NOON, sample("keep", 1, size, "mem-inuse")) for size in (100, 300)])
    assert total(data.stacks("--type", "mem-inuse")) == 300


def test_a_kill_loses_at_most_the_last_flush():
    generator = random.Random(1)
    count = 0
    for _ in range(25):
        with planter(retention={"age": "3650d"}) as tool:
            accepted = count + generator.randrange(1, 12)
            give(tool, numbered(range(count, accepted), NOON + count * HOUR))
            tool.stdin.write(as_text(numbered([accepted], NOON + accepted * HOUR), tidy()))
            tool.stdin.flush()
            time.sleep(generator.uniform(0, 0.004))
        numbers = stored("data")
        count = len(numbers)
        assert numbers == list(range(count)) and count - accepted in (0, 1)
    assert stored(plant(tidy(), retention={"age": "3650d"})) == list(range(count))


def test_every_state_of_an_unfinished_merge_counts_once():
    data = plant(numbered(range(4), pace=MINUTE), numbered([4], NOON + HOUR))
    before = {path: path.read_bytes() for path in files(data)}
    merged, = files(plant(tidy(MINUTE)))
    for path, content in before.items():
        path.write_bytes(content)
        assert stored(data) == list(range(5))
    draft = merged.rename(merged.with_name("merging"))
    assert stored(data) == list(range(5))
    shutil.copy(draft, merged)
    assert files(plant(tidy())) == [merged]


def test_a_journal_that_is_cut_off_keeps_its_whole_flushes():
    journal, = files(plant(numbered(range(2), pace=10)))
    whole = journal.read_bytes()
    second = whole.rindex(b"SONDEBLK")
    for tail in (whole[second:second + 1], whole[second:second + HEADER_BYTES],
                 whole[second:-1], bytes(4096)):
        journal.write_bytes(whole[:second] + tail)
        assert stored("data") == [0]
    assert stored(plant(numbered([1], NOON + 20), tidy(MINUTE))) == [0, 1]


def test_readers_see_every_flush_once_while_it_is_written_merged_and_expired():
    with planter(retention={"age": "4d"}) as tool:
        give(tool, numbered([0]))
        progress, is_done, accepted = [0], threading.Event(), 0

        def write():
            while not is_done.is_set():
                # Left to run, it could expire all of the range that a slow reader has chosen.
                if progress[0] >= accepted + 48:
                    is_done.wait(0.001)
                    continue
                give(tool, numbered([progress[0] + 1], NOON + (progress[0] + 1) * HOUR))
                progress[0] += 1

        writer = threading.Thread(target=write)
        writer.start()
        try:
            for reading in itertools.count():
                accepted = progress[0]
                numbers = stored("data")
                assert numbers == list(range(numbers[0], numbers[-1] + 1))
                assert numbers[-1] >= accepted and numbers[0] <= max(progress[0] - 94, 0)
                assert writer.is_alive()
                if reading >= 40 and numbers[0] > 0:
                    break
        finally:
            is_done.set()
            writer.join()


@pytest.mark.needs_root
def test_a_full_disk_keeps_what_was_accepted():
    Path("data").mkdir()
    script = 'mount -t tmpfs -o size=1m none data && exec "$@"'
    with planter("unshare", "--mount", "sh", "-c", script, "-") as tool:
        give(tool, numbered([0]))
        data = Path(f"/proc/{tool.pid}/cwd/data")
        with pytest.raises(OSError):
            (data / "ballast").write_bytes(bytes(2 << 20))
        written, pending, dropped = give(tool, numbered(range(1, 60), NOON + 10, pace=10),
                                         numbered(range(60, 70), NOON + HOUR))
        assert pending >= 10 and (written + pending, dropped) == (70, 0)
        assert stored(data) == list(range(written))
        give(tool, REOPEN)
        (data / "ballast").unlink()
        assert give(tool, numbered([70], NOON + DAY))[1:] == (0, 0)
        assert stored(data) == list(range(71))
        log = tool.communicate()[1]
    assert "the disk is full" in log and "can be written again" in log


@pytest.mark.parametrize("place, left", [
    ("header", [0, 3]), ("names", [0, 3]), ("rows", [0, 2, 3]), ("start", [3])])
def test_a_damaged_file_is_named_and_the_rest_is_read(place, left):
    data = plant(numbered(range(3), pace=10), numbered([3], NOON + HOUR))
    journal = files(data)[0]
    content = bytearray(journal.read_bytes())
    second, third = content.index(b"SONDEBLK", 1), content.rindex(b"SONDEBLK")
    content[{"start": 0, "header": second + 20, "names": second + HEADER_BYTES + 9,
             "rows": third - 1}[place]] ^= 1
    journal.write_bytes(content)
    result = sonde("export", data, "--format", "folded")
    assert parse_numbers(result.stdout) == left and f"{journal} is damaged" in result.stderr
    assert f"{journal} is damaged" in data.report()["capture"]["warnings"][0]
    plant(numbered(range(4, 20), NOON + 2 * HOUR), tidy())
    result = sonde("export", data, "--format", "folded")
    assert parse_numbers(result.stdout) == left + list(range(4, 20)) and "damaged" in result.stderr


def test_a_newer_format_is_refused_and_left_alone():
    journal, = files(plant(numbered([0])))
    content = bytearray(journal.read_bytes())
    content[12] += 1
    content[8:12] = zlib.crc32(content[12:HEADER_BYTES]).to_bytes(4, "little")
    journal.write_bytes(content)
    plant(numbered(range(1, 20), NOON + HOUR), tidy())
    assert journal.read_bytes() == content
    assert "Upgrade Sonde" in sonde("report", "data", status=2).stderr


def test_a_folder_without_data_is_explained():
    Path("other").mkdir()
    assert "holds no agent's store" in sonde("report", "other", status=2).stderr
    assert "holds nothing yet" in sonde("report", plant(), status=2).stderr


@pytest.mark.parametrize("folder_mode, file_mode", [(0o700, 0o600), (0o755, 0o640)])
def test_files_are_as_private_as_their_folder(folder_mode, file_mode):
    Path("data").mkdir()
    os.chmod("data", folder_mode)
    data = plant(numbered(range(20)), tidy())
    assert {stat.S_IMODE(path.stat().st_mode) for path in files(data)} == {file_mode}
    assert stat.S_IMODE(os.stat("data/store").st_mode) == folder_mode & 0o750
