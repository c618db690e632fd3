"""s3:// and signed http:// URLs, against a real server."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from remote_files import READS, outcome, write_files
from s3_server import KEY, SECRET, s3_server

import ranktally as rt

pytestmark = pytest.mark.heavy


def options(port, secret=SECRET):
    return {
        "key": KEY,
        "secret": secret,
        "endpoint_url": f"http://127.0.0.1:{port}",
        "config_kwargs": {
            "region_name": "us-east-1",
            "signature_version": "s3v4",
            "retries": {"max_attempts": 0},
        },
    }


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    if not (program := shutil.which("weed")):
        pytest.skip("put SeaweedFS's weed on the PATH (docs/development.md)")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        with s3_server(program, tmp_path_factory.mktemp("s3")) as port:
            yield port


@pytest.fixture(scope="module")
def client(port):
    import s3fs

    patient = options(port)
    patient["config_kwargs"]["retries"] = {"max_attempts": 8}
    return s3fs.S3FileSystem(**patient, skip_instance_cache=True)


@pytest.fixture(scope="module")
def files(client, tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("bucket"))
    client.mkdir("bucket")
    # SeaweedFS can fail uploads that arrive together.
    client.put(f"{folder}/", "bucket", recursive=True, batch_size=1)
    return folder


@pytest.fixture(autouse=True)
def _beside_the_files(files, monkeypatch):
    monkeypatch.chdir(files)


def on_s3(port, **changes):
    return lambda name: rt.Source(f"s3://bucket/{name}", storage_options=options(port, **changes))


@contextmanager
def proxy(port, is_cut):
    """Passes bytes on, and drops the connection once `is_cut(bytes sent so far)`."""
    sent = 0

    def forward_requests(client, server):
        with suppress(OSError):
            while block := client.recv(1 << 16):
                server.sendall(block)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            nonlocal sent
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                threading.Thread(
                    target=forward_requests, args=(self.request, server), daemon=True
                ).start()
                while block := server.recv(1 << 14):
                    sent += len(block)
                    # Answers about an object's size and version are short, and get through.
                    if is_cut(sent) and len(block) > 4096:
                        return self.request.shutdown(socket.SHUT_RDWR)
                    self.request.sendall(block)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


@pytest.mark.parametrize("name", READS)
def test_an_object_gives_what_its_file_gives(name, port):
    assert outcome(READS[name](on_s3(port))) == outcome(READS[name](str))


def test_new_objects_are_seen_and_folder_markers_are_not(client, port):
    client.call_s3("put_object", Bucket="bucket", Key="growing/")
    for parts in (1, 2):
        client.pipe(
            f"bucket/growing/{parts}.csv", f"user,predictions,target\n{parts},1 2,2\n".encode()
        )
        assert rt.evaluate_file(on_s3(port)("growing")).cases == parts


@pytest.mark.parametrize("url", ["s3://bucket/absent", "s3://bucket/parts/*.csv", "s3://absent/a"])
def test_a_missing_object(url, port):
    with pytest.raises(FileNotFoundError, match="no such object"):
        rt.evaluate_file(rt.Source(url, storage_options=options(port)))


@pytest.mark.parametrize("name", ["run.csv", "parts", "parts/*"])
def test_a_refusal(name, port):
    with pytest.raises(PermissionError, match="access was refused") as caught:
        READS[name](on_s3(port, secret="dummy-wrong"))
    assert "dummy" not in "".join(traceback.format_exception(None, caught.value, None))


def test_a_server_that_accepts_no_connection():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="connection failed"):
            READS["run.csv"](on_s3(closed.getsockname()[1]))


@pytest.mark.parametrize("name", ["run.csv", "wide.parquet", "scores.npy"])
def test_a_connection_that_is_cut_during_a_read(name, port):
    with (
        proxy(port, lambda sent: sent > 250_000) as cutting,
        pytest.raises(OSError, match="was cut"),
    ):
        READS[name](on_s3(cutting))


def test_an_object_that_is_replaced_during_a_read(client, port):
    def version(target):
        return b"predictions,target\n" + b"1 2,%d\n" % target * 200_000

    def replace(sent):
        if sent > 200_000 and waiting:
            client.pipe("bucket/replaced.csv", waiting.pop())

    client.pipe("bucket/replaced.csv", version(1))
    waiting = [version(2)]
    with proxy(port, replace) as watching, pytest.raises(OSError, match="changed while"):
        rt.evaluate_file(on_s3(watching)("replaced.csv"))


def test_signed_urls(cli, client):
    run, targets = (client.sign(f"bucket/{name}") for name in ("run.parquet", "targets.parquet"))
    local = cli("score", "run.parquet", "-t", "targets.parquet", "--json")
    signed = cli("score", run, "-t", targets, "--json")
    assert (signed.stdout, signed.stderr) == (local.stdout, local.stderr)
    for url, message in [(run + "0", "refused"), (client.sign("bucket/absent"), "no such object")]:
        printed = cli("score", url, status=2).stderr
        assert message in printed
        assert "X-Amz" not in printed


def test_the_command_takes_options_or_the_environment(cli, port):
    words = ["score", "s3://bucket/parts", "-t", "s3://bucket/targets.parquet"]
    expected = cli("score", "parts", "-t", "targets.parquet").stdout
    assert cli(*words, "--storage-options", json.dumps(options(port))).stdout == expected
    variables = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
    variables["AWS_ENDPOINT_URL"] = options(port)["endpoint_url"]
    assert cli(*words, env=os.environ | variables).stdout == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_stays_flat(client, port, tmp_path):
    program = f"""
import sys, ranktally as rt
scores = rt.Source("s3://bucket/large.npy", storage_options={options(port)})
assert rt.rank_scores(scores, [0] * int(sys.argv[1]), threads=2).metrics("mrr", ties="first")["mrr"] == 1
print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")])
"""
    peaks = []
    for rows in (1000, 8000):
        np.lib.format.open_memmap(tmp_path / "large.npy", "w+", "f4", (rows, 10_000)).flush()
        client.put(str(tmp_path / "large.npy"), "bucket/large.npy")
        peaks.append(int(subprocess.check_output([sys.executable, "-c", program, str(rows)])))
    assert (peaks[1] - peaks[0]) * 1024 < 7000 * 40_000 / 3
