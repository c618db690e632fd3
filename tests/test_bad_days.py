"""Threads, forks, signals, full disks and vanishing files."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ranktally as rt

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

PRELUDE = """
import os, resource, signal, sys, threading, time
import numpy as np
import ranktally as rt

def sparse_matrix(name, shape):
    np.lib.format.open_memmap(name, "w+", "f4", shape).flush()
    return name, np.zeros(shape[0], int)

def command(*arguments):
    from ranktally.cli import main
    sys.argv = ["ranktally", *arguments]
    main()
"""


@pytest.fixture
def run(tmp_path):
    def run(code, status=0):
        program = [sys.executable, "-B", "-c", PRELUDE + textwrap.dedent(code)]
        done = subprocess.run(
            program, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "dump.csv").write_text(
        "user,preds,target\n" + "".join(f"{case},1 2 3,2\n" for case in range(200_000))
    )
    return tmp_path / "dump.csv"


def test_calls_from_several_threads(dump):
    scores = np.random.default_rng(0).random((300, 8000), "f4")
    lists, targets = np.argsort(-scores)[:, :20].tolist() * 50, np.arange(300)
    calls = [
        lambda: rt.rank_scores(scores, targets),
        lambda: rt.rank_lists(lists, [*targets.tolist()] * 50),
        lambda: rt.rank_embeddings(scores[:, :16], scores.T[:, :16], targets, depth=20),
        lambda: rt.rank_file(dump),
    ] * 6
    shared, alone = rt.Evaluator(), rt.Evaluator()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: shared.update(call()), calls))
    for call in calls:
        alone.update(call())
    assert shared.compute().to_dict() == alone.compute().to_dict()


@pytest.mark.usefixtures("dump")
def test_fork_after_use(run):
    output = run("""
        def work():
            scores = np.ones((500, 8000), "f4")
            return rt.rank_scores(scores, [0] * 500, threads=4).metrics(), rt.evaluate_file("dump.csv", threads=4)
        before = work()
        if not os.fork():
            os._exit(0 if work() == before else 1)
        print(os.wait()[1])
    """)
    assert output.startswith("0\n")


# Each of these would run for hours, so that coming back at all shows that it was interrupted.
ENDLESS = {
    "scores": "rt.rank_scores(np.broadcast_to(np.zeros(10**7, 'f4'), (10**7, 10**7)), np.zeros(10**7, int))",
    "a file": "rt.rank_scores(*sparse_matrix('s.npy', (10**5, 10**6)))",
    "an id matrix": "rt.rank_lists(np.broadcast_to(np.zeros(10**6, int), (10**7, 10**6)), np.ones(10**7, int))",
    "lists": "rt.rank_lists([[0] * 10**7] * 10**6, [1] * 10**6)",
    "lists with options": "rt.rank_lists([[0] * 10**6] * 10**6, [1] * 10**6, ignore=[2])",
    "a recipe": "rt.recipes.kstt([[(0,)] * 10**6] * 10**6, [(1,)] * 10**6)",
    "embeddings": "rt.rank_embeddings(*[np.broadcast_to(np.ones(64, 'f4'), (10**7, 64))] * 2, np.zeros(10**7, int))",
    "a dump": "rt.evaluate_file(endless_pipe())",
    "a stalled pipe": "rt.evaluate_file(f'/dev/fd/{os.pipe()[0]}')",
    "a named pipe with no writer": "os.mkfifo('pipe'); rt.evaluate_file('pipe')",
    "huge ties": "rt.rank_scores(np.broadcast_to(np.zeros(10**7, 'f4'), (1, 10**7)), [[0, 1]])[[0] * 10**6].per_case('mrr')",
    "long lists after a short one": "rt.rank_lists([[0]] + [[0] * 10**7] * 10**6, [1] * (10**6 + 1))",
    "resampling": "rt.compare({n: rt.Ranks.from_counts(np.random.randint(0, 10**6, 10**6)) for n in 'ab'}, 'mrr', test='bootstrap', resamples=10**7)",
}


@pytest.mark.parametrize("operation", ENDLESS)
def test_ctrl_c(run, operation):
    output = run(f"""
        import subprocess
        def endless_pipe():
            global writer
            writer = subprocess.Popen("echo preds,target; yes '1 2,2'", shell=True, stdout=subprocess.PIPE)
            return f"/dev/fd/{{writer.stdout.fileno()}}"
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1.0)
        try:
            {ENDLESS[operation]}
        except KeyboardInterrupt:
            print("stopped", rt.rank_lists([[1]], [1]).metrics()["hit@20"])
    """)
    assert output == "stopped 1.0\n"


@pytest.mark.usefixtures("dump")
@pytest.mark.parametrize(
    ("flag", "name"),
    [("--per-case", "out.csv"), ("--per-case", "out.parquet"), ("--save", "out.npz")],
)
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_earlier_output_whole(run, tmp_path, flag, name, killed):
    (tmp_path / name).write_text("earlier")
    output = run(
        f"""
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        command("score", "dump.csv", "{flag}", "{name}")
        """,
        status=-25 if killed else 2,
    )
    assert (tmp_path / name).read_text() == "earlier"
    assert killed or (
        name in output and "too large" in output and len(list(tmp_path.iterdir())) == 2
    )


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe(dump, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "ranktally", "score", dump],
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        stdout=writer,
        stderr=subprocess.PIPE,
        check=False,
    )
    assert done.returncode == 141
    assert [line.split(b":")[0] for line in done.stderr.splitlines()] == [b"predictions"]


def test_read_only_input(run, dump, tmp_path):
    np.save(tmp_path / "s.npy", np.eye(500, dtype="f4"))
    for path in (dump, tmp_path / "s.npy"):
        path.chmod(0o444)
    tmp_path.chmod(0o555)
    output = run("""
        def work():
            return rt.evaluate_file("dump.csv")["hit@20"], rt.rank_scores("s.npy", range(500)).metrics()["mrr@20"]
        work()
        if os.getuid() == 0:
            os.setuid(65534)
        print(work())
    """)
    assert output == "(1.0, 1.0)\n"


def test_memory_stays_flat_and_fits_under_a_cap(run):
    output = run("""
        given = sparse_matrix("s.npy", (20_000, 43_097))
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (400 << 20),) * 2)
        print(rt.rank_scores(*given).metrics(ties="first")["hit@20"])
        print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")])
    """)
    hit, peak = output.split()
    assert hit == "1.0"
    assert int(peak) < 400 << 10


def test_a_mapped_file_that_is_cut_short_during_the_scan(run):
    output = run("""
        import faulthandler
        rt.rank_scores(*sparse_matrix("s.npy", (100, 10**5)))
        faulthandler.enable()
        for delay in (0.01, 0.02, 0.03, 0.05, 0.08, 0.1):
            given = sparse_matrix("s.npy", (10**5, 10**6))
            cutter = threading.Timer(delay, os.truncate, ("s.npy", 4096))
            cutter.start()
            try:
                rt.rank_scores(*given, threads=4)
            except ValueError as error:
                print(error)
            cutter.join()
    """)
    assert [line.startswith("s.npy: ") and "cut short" in line for line in output.splitlines()] == [
        True
    ] * 6
