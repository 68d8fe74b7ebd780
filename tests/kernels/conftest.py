"""Boots each guest once, for just the tests that were selected, several guests at a time.

A test here has a `job` parameter, and its `outcome` fixture is what that job left behind."""

import collections
import concurrent.futures
import os

import pytest

from job import Outcome, scripts_for


@pytest.fixture(scope="session")
def boots(request):
    jobs = collections.defaultdict(list)
    for item in request.session.items:
        if "outcome" in item.fixturenames:
            job = item.callspec.params["job"]
            jobs[job.guest].append(job)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = {}
        for guest, its_jobs in jobs.items():
            guest.prepare(scripts_for(its_jobs), [s for job in its_jobs for s in job.scenarios])
            futures[guest] = pool.submit(guest.boot)
        yield futures
        pool.shutdown(cancel_futures=True)


@pytest.fixture
def outcome(job, boots):
    boots[job.guest].result()
    return Outcome(job)
