"""Where a side's processor time goes, as Linux's `perf` samples it.

JAX's own profiler makes these small kernels several times slower, and unevenly so.
"""

import re
import subprocess
import tempfile

# The first pattern that a sample's library and function match gives its kind.
KINDS = {
    "Matrix products": r"ynn::dot_|gebp_kernel|sgemm",
    "Other kernels": r"^\[JIT\]|^libm\.|ynn::(sum|max|min)_",
    "Threads": r"^\[kernel|Eigen::(RunQueue|ThreadPool|EventCount)|tsl::thread|xla::cpu::Worker",
    "Calling kernels": r"",
}


def profile(side):
    """Each kind's share, over a second of `side`'s work."""
    with tempfile.TemporaryDirectory() as folder:
        data, pid = f"{folder}/perf.data", str(side.process.pid)
        record = ["perf", "record", "-q", "-e", "cpu-clock", "-o", data, "-p", pid, "sleep", "1"]
        with subprocess.Popen(record) as perf:
            while perf.poll() is None:
                side.ask(side.rollouts)
        if perf.returncode:  # Many systems let only root sample.
            return None
        report = ["perf", "report", "-q", "-i", data, "--fields", "sample,dso,sym"]
        lines = subprocess.check_output(report, text=True, stderr=subprocess.DEVNULL)
    samples = dict.fromkeys(KINDS, 0)
    for count, place in re.findall(r"^ *(\d+) +(.*)", lines, re.MULTILINE):
        samples[next(kind for kind in KINDS if re.search(KINDS[kind], place))] += int(count)
    return {kind: count / sum(samples.values()) for kind, count in samples.items()}
