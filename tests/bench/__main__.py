"""`make bench`: dark time and copy speed, through the CLI, with the service's ten requests a second enforced."""

import contextlib
import io
import statistics
import sys
import threading
import time

import psutil

from tests.bench.peers import time_bare_copy, time_mwaa_dr
from tests.bench.seeding import bench_lab, seed
from tests.live.lab import eventually

ROUNDS = 3


def timed(lab, *arguments, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        started = time.perf_counter()
        result = lab.cli(*arguments, "--json", **options)
        return time.perf_counter() - started, result.json


def timed_sync(lab, *arguments):
    """The whole command's seconds, its seconds from the first export on, and the peak memory of our tasks in MB."""
    peak, done, copying = [0], threading.Event(), []

    def watch():
        eventually(lambda: lab.last_command and "Copying" in lab.last_command.printed(), 600)
        copying.append(time.perf_counter() - 0.1)
        query = "SELECT pid FROM task_instance WHERE dag_id LIKE 'mwaa_cutover%' AND state = 'running'"
        pids = [pid for side in ("old", "new") for (pid,) in lab.sql(side, query)]
        while not done.wait(0.2):
            with contextlib.suppress(psutil.Error):
                peak.extend(psutil.Process(pid).memory_info().rss >> 20 for pid in pids)

    lab.last_command = None
    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds, _ = timed(lab, "sync", *arguments, "--execute", seconds=3600)
    ended = time.perf_counter()
    done.set()
    watcher.join()
    lab.settle_databases()
    return seconds, ended - copying[0], max(peak)


def dark_time(lab, wave, label, rounds=2):
    """Cutovers, with a rollback between each two."""
    dark, whole = [], []
    for number in range(rounds):
        if number:
            timed(lab, "rollback", wave, "--execute")
        seconds, outcome = timed(lab, "run", wave, "--execute")
        dark += outcome["moved"].values()
        whole.append(seconds)
    p95 = statistics.quantiles(dark, n=20)[-1]
    print(f"{label}: dark time median {statistics.median(dark):.2f} s, p95 {p95:.2f} s; the command {max(whole):.0f} s")
    return statistics.median(dark)


def dark_time_and_history():
    with bench_lab() as lab:
        seed(lab, "small", dags=20, runs_each=5)
        small = dark_time(lab, "small", "20 DAGs, 1,000 task rows")
        seed(lab, "big", dags=20, runs_each=5000)
        _, copying, _ = timed_sync(lab, "big")
        big = dark_time(lab, "big", "20 DAGs, a million task rows")
        print(f"  {big / small:.2f} times the dark time at 1,000 rows")
        print(f"  copying all in the pause would take {copying / big:.0f} times as long")


def first_sync(lab, *wave):
    """Like `timed_sync`, into an empty target whose servers are warm, as those of a live environment are."""
    lab.sql("new", "TRUNCATE dag_run CASCADE")
    lab.s3.delete_object(Bucket=lab.account.store.bucket, Key="journal.json")
    timed(lab, "sync", *wave)
    lab.settle_databases()
    return timed_sync(lab, *wave)


def a_million_rows():
    with bench_lab() as lab:
        seed(lab, "big", dags=20, runs_each=5000)
        # The machine's speed drifts, so each round has all of them side by side.
        rounds = []
        for _ in range(ROUNDS):
            peer, bare = time_mwaa_dr(lab), time_bare_copy(lab, "old")
            ours, copying, memory = first_sync(lab, "big")
            rounds.append((ours, copying, memory, peer, bare, time_bare_copy(lab, "new")))
            print(
                "sync {:.1f} s, of which copying {:.1f} s; {} MB; mwaa-dr {:.1f} s; bare COPY {:.1f} s, "
                "and on Airflow 3's tables {:.1f} s".format(*rounds[-1])
            )
        ours, copying, _, *others = map(statistics.median, zip(*rounds, strict=True))
        print(f"100,000 runs and a million task rows, medians: sync {ours:.1f} s, of which copying {copying:.1f} s")
        for name, seconds in zip(["mwaa-dr", "bare COPY", "bare COPY on Airflow 3's tables"], others, strict=True):
            print(
                f"  {name} {seconds:.1f} s: sync takes {ours / seconds:.2f} times that, copying {copying / seconds:.2f}"
            )
        print(f"  sync with nothing new: {timed_sync(lab, 'big')[0]:.1f} s")
        lab.sql(
            "new",
            "UPDATE task_instance SET pid = 1 WHERE (dag_id, task_id, run_id) = (SELECT dag_id, 'step_3', run_id FROM dag_run WHERE dag_id = 'big_0007' OFFSET 999 LIMIT 1)",
        )
        seconds, ledger = timed(lab, "verify", "big", expect=3)
        print(
            f"  verify: {seconds:.1f} s, finding {[text for dag in ledger['content'].values() for text in dag['differences']]}"
        )


def many_dags():
    with bench_lab() as lab:
        seed(lab, "wide", dags=200, runs_each=5, tasks=2)
        timed_sync(lab, "wide")
        dark_time(lab, "wide", "200 DAGs", rounds=1)


def many_small_dags():
    with bench_lab() as lab:
        seed(lab, "many", dags=1000, runs_each=10, tasks=2)
        print("1,000 DAGs of 10 runs: sync {:.1f} s, of which copying {:.1f} s; {} MB".format(*first_sync(lab, "many")))
        print(f"status of 1,000 DAGs: {timed(lab, 'status')[0]:.1f} s")


def heavy_values():
    # A pickle of {"batch": <a 600-character string>}, different for each run.
    conf = "'\\x80047d8c0562617463685858020000'::bytea || convert_to(rpad(md5(dag_id || n), 600, md5(n::text)), 'UTF8') || '\\x732e'::bytea"
    xcom = "json_build_object('rows', r.id, 'paths', array_fill(md5(run_id || task_id), ARRAY[25]))"
    with bench_lab() as lab:
        seed(lab, "xcom", dags=20, runs_each=1000, xcom=xcom)
        print(
            "200,000 XComs of 0.9 kB: sync {:.1f} s, of which copying {:.1f} s; {} MB".format(*first_sync(lab, "xcom"))
        )
        seed(lab, "conf", dags=20, runs_each=5000, tasks=1, conf=conf)
        print(
            "100,000 distinct confs: sync {:.1f} s, of which copying {:.1f} s; {} MB".format(*first_sync(lab, "conf"))
        )


def ten_million_rows():
    with bench_lab() as lab:
        seed(lab, "big", dags=20, runs_each=5000)
        tenth, _, _ = first_sync(lab)
        seed(lab, "more", dags=180, runs_each=5000)
        seconds, _, memory = first_sync(lab)
        print(
            f"Ten million task rows: sync {seconds:.0f} s, {seconds / tenth:.1f} times that of a million; {memory} MB"
        )
        print(f"  sync with nothing new: {timed_sync(lab)[0]:.1f} s")


for name in sys.argv[1:] or [
    "dark_time_and_history",
    "a_million_rows",
    "many_dags",
    "many_small_dags",
    "heavy_values",
    "ten_million_rows",
]:
    globals()[name]()
