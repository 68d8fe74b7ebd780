"""Planted inputs for `sonde import`, and ways to read what it made."""

import json
from pathlib import Path

from support import Recording, sonde

FOLDED = """\
app;main;decode;operator new(unsigned long) 30
app;main;decode;read;vfs_read_[k] 12
app;[truncated];step (model.py) 7
other app;start 100
"""

PERF = """\
# captured on    : Mon Jan  5 10:00:00 2026
Web Content 41/42 [001]  100.000000:    1000000 cpu-clock:ppp:
\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])
\t            1167 inner+0x2e (inlined)
\t            1167 outer(int, char)+0x2e (/opt/my app/app (deleted))
\t            2000 [unknown] (/usr/lib/libz.so.1)
\t            1173 main+0x8 (/opt/my app/app (deleted))

Web Content 41/42 [000]  100.250000:    3000000 cpu-clock:ppp:
\t            1173 main+0x8 (/opt/my app/app (deleted))

"""

VMSTAT = """\
procs -----------memory---------- ---swap-- -----io---- -system-- ------cpu-----
 r  b   swpd   free   buff  cache   si   so    bi    bo   in   cs us sy id wa st
 9  9      9      9      9      9    9    9     9     9    9    9  9  9 64  9  9
 2  1    100   4000     10     20    0    4    30    50  700 1500 40 10 45  5  0
 4  0    100   2000     10     20    0    0    10    50  900 2500 60 10 30  0  0
"""

# By board: a line, and some of the readings that it holds. None is a reading that it lacks.
TEGRASTATS = {
    "tx1": ("RAM 1000/3995MB (lfb 9x4MB) cpu [10%,off,30%,20%]@102 EMC 5%@408 AVP 3%@80 "
            "VDE 120 GR3D 12%@76 EDP limit 1912",
            {("cpu.busy", None): 20, ("cpu.busy", "1"): None, ("cpu.frequency", "2"): 102e6,
             ("gpu.load", "0"): 12, ("memory.controller_load", None): 5}),
    "nano": ("RAM 1000/3964MB (lfb 98x4MB) SWAP 29/1982MB (cached 3MB) IRAM 0/252kB(lfb 252kB) "
             "CPU [6%@102,4%@204,off,off] EMC_FREQ 3% GR3D_FREQ 40% CPU@31.5C PMIC@100C "
             "POM_5V_IN 1388/1500 POM_5V_GPU 122/130",
             {("swap.used", None): 29 << 20, ("cpu.online", None): 2, ("gpu.frequency", "0"): None,
              ("sensor.temperature", "CPU"): 31.5, ("sensor.temperature", "PMIC"): None,
              ("sensor.power", "POM_5V_IN"): 1.388}),
    "xavier": ("RAM 1000/15823MB (lfb 2x4MB) CPU [1%@1190,3%@1190] EMC_FREQ 0%@665 "
               "GR3D_FREQ 7%@318 APE 150 MTS fg 0% bg 0% GPU@-4.5C GPU 933/900 CPU 311/300",
               {("cpu.busy", None): 2, ("sensor.power", "CPU"): 0.311,
                ("sensor.temperature", "GPU"): -4.5, ("memory.frequency", None): 665e6}),
    "orin": ("01-04-2025 16:02:59 RAM 1000/30536MB (lfb 1x4MB) CPU [0%@729,100%@2201] "
             "GR3D_FREQ 12%@[624,624] NVENC off CV0@-256C cpu@44.5C VDD_GPU_SOC 2390mW/2000mW",
             {("gpu.frequency", "0"): 624e6, ("sensor.temperature", "CV0"): None,
              ("sensor.power", "VDD_GPU_SOC"): 2.39}),
    "thor": ("08-08-2026 20:58:23 RAM 1000/125749MB (lfb 12x4MB) CPU [2%,4%,off]@2601 "
             "EMC_FREQ @4266 GR3D_FREQ @[314,314,314] cpu@49.75C/51C VIN 28906mW/14453mW/30000mW",
             {("gpu.load", "0"): None, ("gpu.frequency", "0"): 314e6,
              ("sensor.temperature", "cpu"): 49.75, ("sensor.power", "VIN"): 28.906}),
}


def tracer_log(*records):
    return "".join(f"0:00:0{1 + i // 10}.{i % 10}00000000  4211 0x5581c0de0000 TRACE"
                   f"             GST_TRACER :0:: {record};\n" for i, record in enumerate(records))


GSTSHARK = tracer_log(
    "proctime, element=(string)encoder, time=(string)0:00:00.010000000",
    "queuelevel, queue=(string)queue0, size_bytes=(uint)300, max_size_bytes=(uint)0, "
    "size_buffers=(uint)3, max_size_buffers=(uint)4, size_time=(guint64)0, "
    "max_size_time=(guint64)0",
    "proctime, element=(string)scaler, time=(string)0:00:00.001000000",
    "framerate, pad=(string)encoder_src, fps=(uint)25",
    "bitrate, pad=(string)encoder_src, bitrate=(guint64)800000",
    "interlatency, from_pad=(string)camera_src, to_pad=(string)encoder_src, "
    "time=(string)0:00:00.040000000",
    "cpuusage, number=(uint)1, load=(double)37.500000",
    "proctime, element=(string)encoder, time=(string)0:00:00.030000000")

LATENCY = tracer_log(
    "element-latency, element-id=(string)0x1, element=(string)encoder, src=(string)src, "
    "time=(guint64)4000000, ts=(guint64)1",
    "latency, src-element-id=(string)0x2, src-element=(string)camera, src=(string)src, "
    "sink-element-id=(string)0x3, sink-element=(string)screen, sink=(string)sink, "
    "time=(guint64)9000000, ts=(guint64)2")


def imported(content, *flags, **options):
    """Imports text or bytes from the file "input", or the file at a Path."""
    if not isinstance(content, Path):
        Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
        content = "input"
    result = sonde("import", content, "-o", "imported.sonde", *flags, **options)
    return Recording(Path("imported.sonde").resolve(), result.stdout, result.stderr)


def folded(recording, *flags):
    return sorted(sonde("export", recording, "--format", "folded", *flags).stdout.splitlines())


def readings(recording):
    """The values of each (name, instance), in order of time."""
    query = "SELECT name, instance, value FROM readings ORDER BY time_ns"
    series = {}
    for row in json.loads(sonde("sql", recording, "--json", query).stdout):
        series.setdefault((row["name"], row["instance"] or None), []).append(row["value"])
    return series
