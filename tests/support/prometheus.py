"""A real Prometheus on loopback, filled with samples from the past."""

import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support.environment import free_port, require_program, wait_until


@contextmanager
def prometheus(folder, samples, *more_options):
    """Yields its URL. `samples` has a Series of values by time for each metric, such as `up{job="a"}`."""
    lines = [
        f"{metric} {value} {time.timestamp():.0f}\n"
        for metric, values in samples.items()
        for time, value in values.items()
    ]
    (folder / "samples.txt").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text("")
    # The default, a block every two hours, takes minutes to write.
    fill = ["tsdb", "create-blocks-from", "--max-block-duration=744h", "openmetrics", "samples.txt", "data"]
    subprocess.run([require_program("promtool"), *fill], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--storage.tsdb.retention.time=99y",
    ]
    command = [require_program("prometheus"), *options, *more_options, f"--web.listen-address={address}"]

    def is_ready():
        assert process.poll() is None, "Prometheus did not start"
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/-/ready").is_success

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_ready, "Prometheus")
            yield f"http://{address}"
        finally:
            process.kill()
