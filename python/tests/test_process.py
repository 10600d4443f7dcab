"""The helper process survives what Python programs do, and leaves nothing behind."""

import _thread
import errno
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from conftest import make_scene

import crfine
from crfine import _helpers, _links, _memory, _process
from crfine._engine import call
from crfine.pydensecrf import densecrf as dcrf

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or signals")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")

# Large enough that inputs and results lie in shared segments.
SIZE = (120, 160)
ENDLESS = """
import sys, crfine
from conftest import make_scene
from crfine._engine import call
from crfine.pydensecrf import densecrf as dcrf
image, logits, _ = make_scene(120, 160)
crf = dcrf.DenseCRF2D(160, 120, 3)
crf.setUnaryEnergy(-logits)
crf.addPairwiseBilateral(5, 5, image, -0.1)
print(call("echo").result["pid"], flush=True)
"""


def work(seed):
    image, logits, _ = make_scene(*SIZE, seed=seed)
    return crfine.refine(image, logits=logits, preset="deeplab").probs


def model(seed=0):
    image, logits, _ = make_scene(*SIZE, seed=seed)
    crf = dcrf.DenseCRF2D(SIZE[1], SIZE[0], 3)
    crf.setUnaryEnergy(-logits)
    crf.addPairwiseBilateral(20, 10, image, 3)
    return crf


def infer(crf):
    return crf.inference(3)


def status(_=None, **args):
    return call("echo", args=args).result


def eventually(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("gave up waiting")


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until_working(pid):
    helper = psutil.Process(pid)
    start = helper.cpu_times().user
    eventually(lambda: helper.cpu_times().user > start + 0.05)


def start_script(tail):
    script = ENDLESS + textwrap.dedent(tail)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, "-c", script], text=True, start_new_session=True, **pipes
    )


@pytest.fixture(scope="module")
def expected():
    return [work(seed) for seed in range(8)]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_pool_after_the_parent_has_used_it(method, expected, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with multiprocessing.get_context(method).Pool(2) as pool:
        np.testing.assert_array_equal(pool.map(work, range(8)), expected)
        workers = pool.map(status, range(4))
    assert {worker["threads"] for worker in workers} == {1}
    assert status()["pid"] not in {worker["pid"] for worker in workers}
    eventually(lambda: all(gone(worker["pid"]) for worker in workers))
    np.testing.assert_array_equal(work(0), expected[0])


def test_joblib(expected):
    joblib = pytest.importorskip("joblib")
    results = joblib.Parallel(2)(joblib.delayed(work)(seed) for seed in range(8))
    np.testing.assert_array_equal(results, expected)


class Scenes:
    def __len__(self):
        return 8

    def __getitem__(self, seed):
        return work(seed)


def test_dataloader_workers(expected):
    data = pytest.importorskip("torch.utils.data")
    batches = data.DataLoader(Scenes(), batch_size=None, num_workers=2)
    np.testing.assert_array_equal([batch.numpy() for batch in batches], expected)


def test_eight_threads(expected):
    shared = model()
    with ThreadPoolExecutor(8) as threads:
        np.testing.assert_array_equal(list(threads.map(work, list(range(8)) * 4)), expected * 4)
        np.testing.assert_array_equal(list(threads.map(infer, [shared] * 16)), [infer(shared)] * 16)


@posix
def test_forks_while_threads_are_calling(expected):
    with ThreadPoolExecutor(2) as threads:
        busy = threads.map(work, list(range(8)) * 6)
        for seed in range(8):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                np.testing.assert_array_equal(pool.apply(work, [seed]), expected[seed])
        np.testing.assert_array_equal(list(busy), expected * 6)


def test_pickling():
    image, logits, _ = make_scene(*SIZE)
    crf, prepared = model(), crfine.prepare(image, preset="deeplab")
    q, result = infer(crf), prepared.refine(logits=logits)
    copies = pickle.loads(pickle.dumps((crf, prepared, result)))
    del crf, prepared
    work(5)
    np.testing.assert_array_equal(infer(copies[0]), q)
    np.testing.assert_array_equal(copies[1].refine(logits=logits).probs, result.probs)
    np.testing.assert_array_equal(copies[2].labels, result.labels)


@posix
def test_arrays_and_models_are_private_after_a_fork(expected):
    context = multiprocessing.get_context("fork")
    changed, theirs, crf = work(0), work(1), model()
    q, overwritten = infer(crf).copy(), context.Event()

    def child():
        changed[...] = 0
        overwritten.wait()
        sys.exit(0 if np.array_equal(theirs, expected[1]) and np.array_equal(infer(crf), q) else 1)

    process = context.Process(target=child)
    process.start()
    theirs = crf = None
    others = [(work(seed), model(seed)) for seed in range(2, 6)]
    overwritten.set()
    process.join()
    assert process.exitcode == 0
    np.testing.assert_array_equal(changed, expected[0])
    np.testing.assert_array_equal(others[0][0], expected[2])


def test_a_view_keeps_its_result(expected):
    view = work(0)[1, 10:]
    gc.collect()
    for seed in range(1, 8):
        work(seed)
    np.testing.assert_array_equal(view, expected[0][1, 10:])


@posix
def test_thousands_of_results_need_few_descriptors():
    before = psutil.Process().num_fds()
    kept = [
        call("echo", {"values": np.full(33_000, i, "f4")}).arrays["values"] for i in range(2000)
    ]
    assert psutil.Process().num_fds() - before < 100
    assert all((values == i).all() for i, values in enumerate(kept))


@posix
def test_ctrl_c():
    tail = """
    try:
        crf.inference(10**6)
    except KeyboardInterrupt:
        print(crf.inference(1).shape, flush=True)
    """
    with start_script(
        "import signal; signal.signal(2, signal.default_int_handler)" + textwrap.dedent(tail)
    ) as script:
        helper = int(script.stdout.readline())
        wait_until_working(helper)
        os.killpg(script.pid, signal.SIGINT)
        assert script.stdout.readline() == "(3, 19200)\n"
        assert gone(helper)


def test_helper_killed_mid_call(expected):
    helper, crf = status()["pid"], model()
    killer = threading.Thread(
        target=lambda: (wait_until_working(helper), psutil.Process(helper).kill())
    )
    killer.start()
    with pytest.raises(crfine.EngineError, match="during a call"):
        crf.inference(10**6)
    killer.join()
    np.testing.assert_array_equal(work(0), expected[0])
    np.testing.assert_array_equal(infer(crf), infer(model()))


def test_helper_killed_between_calls(expected):
    helper = psutil.Process(status()["pid"])
    helper.kill()
    eventually(lambda: not _helpers._pool.idle[-1].alive())
    np.testing.assert_array_equal(work(0), expected[0])


@pytest.mark.parametrize("ending", ["", "import os; os._exit(0)"])
def test_no_helper_outlives_its_parent(ending):
    with start_script(ending) as script:
        helper = int(script.stdout.readline())
    eventually(lambda: gone(helper))


@posix
def test_no_helper_outlives_a_parent_killed_mid_call_even_if_a_fork_does():
    tail = """
    import os
    if os.fork() == 0:
        sys.stdin.read()
    else:
        crf.inference(10**6)
    """
    with start_script(tail) as script:
        helper = int(script.stdout.readline())
        wait_until_working(helper)
        script.kill()
        eventually(lambda: gone(helper))


@posix
def test_memory_and_descriptors_stay_flat():
    image, logits, _ = make_scene(96, 128)
    processes = [psutil.Process(), psutil.Process(status()["pid"])]

    def usage_after(rounds):
        for i in range(rounds):
            crfine.refine(image[i % 7 :], logits=logits[:, i % 7 :], iterations=1)
            crf = dcrf.DenseCRF2D(128, 96, 3)
            crf.setUnaryEnergy(logits)
            crf.addPairwiseGaussian(3 + i % 5, 1)
            crf.inference(1)
        return np.array([(p.memory_info().rss, p.num_fds()) for p in processes])

    before = usage_after(200)
    growth = usage_after(1000) - before
    assert growth[:, 0].max() < 24 << 20  # a leak of one array a call would be 290 MB
    assert growth[:, 1].max() <= 0
    assert status()["cached"] == 0


def test_thread_counts(monkeypatch):
    monkeypatch.setenv("CRFINE_THREADS", "1")
    assert status()["threads"] == 1
    assert status(threads=2)["threads"] == min(2, os.cpu_count())


def test_arrays_past_the_engines_budget_are_refused(monkeypatch):
    assert 0 < _helpers.budget() <= psutil.virtual_memory().total / 2
    monkeypatch.setattr(_helpers, "_budget", 200_000)
    with pytest.raises(MemoryError, match="with_probs=False"):
        work(0)


@posix
def test_a_limit_on_the_size_of_files_is_named():
    tail = """
    import resource, numpy
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    try:
        call("echo", {"values": numpy.zeros(1 << 20, "f4")})
    except MemoryError as error:
        print(error)
    """
    with start_script(tail) as script:
        assert "ulimit -f" in script.stdout.read()


@posix
def test_shared_memory_as_on_macos(monkeypatch, expected):
    monkeypatch.setattr(_memory, "_IS_MACOS", True)
    monkeypatch.setattr(_memory, "_idle", [])
    monkeypatch.delattr(_memory, "_anonymous_file")
    monkeypatch.delattr(_memory.mmap, "ACCESS_COPY")
    np.testing.assert_array_equal([work(seed) for seed in range(8)], expected)
    assert _memory._idle


def test_writing_to_a_dead_helper_as_windows_reports_it(monkeypatch):
    def write(link, *_):
        link.process.kill()
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(_links.Link, "write", write)
    with pytest.raises(crfine.EngineError, match="during a call"):
        status()


def test_pipes_carry_bytes_and_give_way_to_ctrl_c():
    echo = "import os\nwhile data := os.read(0, 999): os.write(1, data)"
    link, message = _links.Pipes([sys.executable, "-c", echo]), b"0123456789" * 20_000
    link.write(memoryview(message), [])
    received = memoryview(bytearray(len(message)))
    done = 0
    while done < len(message):
        done += link.read_into(received[done : done + 777])
    assert received == message

    # As Ctrl-C on Windows, interrupt_main does not end a system call.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    (rescue := threading.Timer(30, link.close)).start()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        link.read_into(received)
    signal.signal(signal.SIGINT, earlier)
    rescue.cancel()
    assert not link.process.stdin.closed
    link.close()
    assert (link.read_into(received), link.process.wait()) == (0, 0)


def test_a_missing_or_mismatched_engine(monkeypatch, tmp_path):
    crfine.shutdown()
    with monkeypatch.context() as patch, pytest.raises(crfine.EngineError, match="is version"):
        patch.setattr(_process, "__version__", "0.0.0")
        status()
    monkeypatch.setenv("CRFINE_BINARY", str(tmp_path / "absent"))
    with pytest.raises(crfine.EngineError, match="cannot start"):
        status()
