"""Records GStreamer pipelines that have the elements of gst_elements.c, and reads their figures."""

import functools
import os
import shlex

import pytest

from support import BUILD, compile_program, record, run

TRACER = BUILD / "inject" / "gst" / "libgstsonde.so"


@functools.cache
def gstreamer_flags():
    return tuple(run("pkg-config", "--cflags", "--libs", "gstreamer-1.0").stdout.split())


@functools.cache
def elements_library():
    return compile_program("gst_elements.c", "-O2", "-g", "-shared", "-fPIC", *gstreamer_flags(),
                           name="libgstplanted.so")


def application():
    return compile_program("gst_application.c", "-O2", *gstreamer_flags())


def environment(**settings):
    """Its registry lasts between tests, since GStreamer takes a second to make one."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GST_")}
    return {**inherited, "GST_PLUGIN_PATH": str(elements_library().parent),
            "GST_REGISTRY": str(BUILD / "programs" / "gst-registry.bin"), **settings}


def frames(count, fps=100, extra=""):
    """A source of tiny frames."""
    return (f"videotestsrc num-buffers={count} {extra} ! "
            f"video/x-raw,format=I420,width=32,height=32,framerate={fps}/1")


def launch_words(description):
    return ("gst-launch-1.0", "-q", *shlex.split(description))


def trace(*command, flags=("--gst", "--no-cpu"), **options):
    return record(*command, flags=flags, env=environment(), **options)


def launch(description, **options):
    return trace(*launch_words(description), **options)


def named(rows):
    return {row["name"]: row for row in rows}


def truths(output, what):
    """By element, its count and mean as it timed them itself."""
    lines = (line.split()[1:] for line in output.splitlines() if line.startswith("truth "))
    return {name: (int(count), int(total_ns) / int(count))
            for name, kind, count, total_ns in lines if kind == what}


def close_to(truth_ns):
    return pytest.approx(truth_ns, rel=0.05, abs=200_000)


def findings(report):
    return {finding["kind"]: finding["message"] for finding in reversed(report["findings"])}
