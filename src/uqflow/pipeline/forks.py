"""Starting local jobs as forks of processes that have already imported their libraries.

`python forks.py SPEC LOG ...` is every rule's command. It hands the job, with its environment and
its streams, to a warm process, and stands in for it until it ends. Where no warm process can give
what a fresh one would, as on a cluster, it becomes `python -m uqflow.jobs SPEC LOG ...` itself.

A warm process imports libraries alone, so each job reads uqflow's code and the user's afresh.
This file runs as a script, and imports only the standard library.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

ADDRESS, OFF = "UQFLOW_FORKS", "UQFLOW_COLD_JOBS"
FAMILY_OF_JOB = {
    **dict.fromkeys(("train", "predict", "attack", "compare_samplers"), "models"),
    **dict.fromkeys(("scoring", "ood_baseline", "build_synthetic"), "scores"),
    "folds": "tables",
}
EVERY_JOB = ("logging", "numpy", "psutil", "pydantic.main", "pydantic.fields", "tqdm")
LIBRARIES = {
    "models": ("torch", "safetensors.torch"),
    "scores": ("scipy.optimize", "sklearn.metrics"),
    "tables": ("pandas", "pyarrow.parquet", "scipy.optimize", "sklearn.cluster", "torch"),
    "others": (),
}
"""One process for each family, so that a small job does not carry torch's memory."""
LATER_LIBRARIES = {
    # torch imports the last at its first gradient with given outputs.
    "models": ("numba", "arviz_stats.base", "torch.fx.experimental.symbolic_shapes"),
    "scores": ("sklearn.datasets",),
    "tables": (
        *("lightgbm", "numba", "pyarrow.dataset", "safetensors.torch", "sklearn.ensemble"),
        "torch.fx.experimental.symbolic_shapes",
    ),
    "others": ("matplotlib.backends.backend_agg", "matplotlib.figure", "pandas", "scipy.special"),
}
"""Only some jobs need these, so they wait until a family has had a few jobs."""
FEW_JOBS = 4
ARROW_ALLOCATOR = "JE_ARROW_MALLOC_CONF"
SET_BY_THE_SHELL = ("_", "OLDPWD", "SHLVL")
GO_COLD, KILLED = b"cold", 137


def start_warm_processes(python_path: str) -> None:
    """Serve the jobs that this process starts, until it ends. Each imports at its first job."""
    import atexit
    import subprocess

    if sys.platform != "linux" or os.environ.get(OFF):
        return
    address = f"uqflow-{os.urandom(8).hex()}"
    for family in LIBRARIES:
        with socket.socket(socket.AF_UNIX) as listener:
            # A name that starts with a zero is no file, so even a kill leaves nothing behind.
            listener.bind(f"\0{address}/{family}")
            listener.listen()
            process = subprocess.Popen(
                [sys.executable, "-P", __file__, "--serve", family, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | {"PYTHONPATH": python_path},
            )
        atexit.register(process.communicate)
    os.environ[ADDRESS] = address


def serve(family: str, listener: socket.socket) -> NoReturn:
    """Fork once for each job. The end of standard input says that Snakemake has ended."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, _reap)
    warmed_for, jobs = None, 0
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as link, suppress(OSError, ValueError):
            if _peer(link)[1] != os.getuid():
                continue
            streams = socket.recv_fds(link, 1, 3)[1]
            try:
                request = json.loads(link.makefile("rb").readline())
                # Libraries read thread limits and much else from the environment at import.
                circumstances = request["python"], request["folder"], request["environment"]
                if warmed_for is None and _is_this_python(request):
                    warmed_for = circumstances
                    os.environ.clear()
                    os.environ.update(request["environment"])
                    # Otherwise importing pyarrow starts a thread that frees memory.
                    options = os.environ.get(ARROW_ALLOCATOR), "background_thread:false"
                    os.environ[ARROW_ALLOCATOR] = ",".join(filter(None, options))
                    _load(*EVERY_JOB, *LIBRARIES[family])
                if circumstances == warmed_for and (jobs := jobs + 1) == FEW_JOBS:
                    _load(*LATER_LIBRARIES[family])
                # A fork would inherit the locks that another thread holds, and could hang on one.
                if circumstances != warmed_for or _has_other_threads():
                    link.sendall(GO_COLD)
                    continue
                if os.fork() == 0:
                    listener.close()
                    _run_as_fork(request, streams, link)
            finally:
                for stream in streams:
                    os.close(stream)
    _reap()
    os._exit(0)


def _has_other_threads() -> bool:
    return len(list(Path("/proc/self/task").iterdir())) > 1


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _is_this_python(request: dict[str, Any]) -> bool:
    theirs = request["python"], request["environment"].get("PYTHONPATH")
    return theirs == (sys.executable, os.environ["PYTHONPATH"])


def _load(*libraries: str) -> None:
    gc.disable()
    for library in libraries:
        # A job that needs a broken library will say so in its own log.
        with suppress(Exception):
            importlib.import_module(library)
    if numba := sys.modules.get("numba"):
        numba.njit(lambda: 0)()  # Its first function loads the rest of numba.
    gc.freeze()


def _run_as_fork(request: dict[str, Any], streams: list[int], link: socket.socket) -> NoReturn:
    import fcntl

    status = 1
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # If the stand-in is killed, its end of the link closes, and SIGIO then ends this process.
        fcntl.fcntl(link, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(link, fcntl.F_SETFL, os.O_ASYNC)
        if select.select([link], [], [], 0)[0]:
            os._exit(KILLED)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.chdir(request["folder"])
        importlib.invalidate_caches()
        importlib.import_module("numpy.random").seed()
        status = importlib.import_module("uqflow.jobs.__main__").main(*request["arguments"])
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        with suppress(OSError):
            signal.signal(signal.SIGIO, signal.SIG_IGN)
            sys.stdout.flush()
            sys.stderr.flush()
            link.sendall(bytes([status]))
        os._exit(status)


def run_job(arguments: list[str]) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answer = _ask_for_a_fork(arguments) if ADDRESS in os.environ else GO_COLD
    if answer == GO_COLD:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "uqflow.jobs", *arguments])
    os._exit(answer[0] if answer else KILLED)


def _ask_for_a_fork(arguments: list[str]) -> bytes:
    """The job's exit status as one byte, or nothing if it was killed, or else GO_COLD."""
    family = FAMILY_OF_JOB.get(json.loads(arguments[0])["job"].partition(":")[0], "others")
    request = {
        "arguments": arguments,
        "python": sys.executable,
        "folder": str(Path.cwd()),
        "environment": {k: v for k, v in os.environ.items() if k not in SET_BY_THE_SHELL},
    }
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(f"\0{os.environ[ADDRESS]}/{family}")
        # A scheduler passes the address on too, but its jobs must stay within their allocations.
        snakemake, user = _peer(link)
        if user != os.getuid() or not _descends_from(snakemake):
            return GO_COLD
        socket.send_fds(link, [b"\0"], [0, 1, 2])
        link.sendall(json.dumps(request).encode() + b"\n")
        return link.recv(len(GO_COLD))
    except OSError:
        return GO_COLD


def _peer(link: socket.socket) -> tuple[int, int]:
    """The process that opened the other end, and its user."""
    return struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[:2]


def _descends_from(ancestor: int) -> bool:
    process = os.getppid()
    while process > 1 and process != ancestor:
        process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return process == ancestor


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(sys.argv[2], socket.socket(fileno=int(sys.argv[3])))
    run_job(sys.argv[1:])
