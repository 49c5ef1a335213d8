"""The connection to the service: TLS, proxies, clocks, and endpoints that are wrong, slow or gone."""

import contextlib
import datetime
import email.utils
import socket
import ssl
import subprocess
import time

import pytest
from support import faults
from support.proxy.call import Reply
from support.proxy.server import Server

DESCRIBE = ("schema", "orders")


@pytest.fixture(autouse=True)
def orders(db):
    db.create("orders")


class TlsServer(Server):
    def __init__(self, answer, context):
        self.context = context
        super().__init__(answer)
        self.url = self.url.replace("http:", "https:")

    def get_request(self):
        connection, address = super().get_request()
        return self.context.wrap_socket(connection, server_side=True), address


@contextlib.contextmanager
def behind_tls(tool, proxy, name):
    """Serves the proxy with a self-signed certificate for `name`, which is in the home as ca.pem."""
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test "
        f"-addext subjectAltName={name} -keyout key.pem -out ca.pem".split(),
        cwd=tool.home,
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tool.home / "ca.pem", tool.home / "key.pem")
    with contextlib.closing(TlsServer(proxy.answer_tool, context)) as server:
        tool.env["AWS_ENDPOINT_URL"] = server.url
        yield


def test_a_certificate_must_come_from_a_trusted_authority(tool, proxy):
    with behind_tls(tool, proxy, "IP:127.0.0.1"):
        refusal = tool.run(*DESCRIBE, code=1).err
        assert "certificate" in refusal and "--ca-bundle" in refusal
        assert "missing.pem" in tool.run(*DESCRIBE, "--ca-bundle", "missing.pem", code=1).err
        assert not proxy.calls

        tool.run(*DESCRIBE, "--ca-bundle", "ca.pem")
        tool.run(*DESCRIBE, env={"AWS_CA_BUNDLE": "ca.pem"})
        tool.write(".aws/config", "[default]\nca_bundle = ~/ca.pem\n")
        tool.run(*DESCRIBE)


def test_a_certificate_must_name_the_host(tool, proxy):
    with behind_tls(tool, proxy, "DNS:elsewhere.test"):
        assert "certificate" in tool.run(*DESCRIBE, "--ca-bundle", "ca.pem", code=1).err
    assert not proxy.calls


def test_a_dead_endpoint_is_one_error_without_its_password(offline):
    url = offline.env["AWS_ENDPOINT_URL"]
    run = offline.run(
        *DESCRIBE, "--json", "--verbose", "--endpoint-url", url.replace("//", "//me:hunter2@"), code=1
    )
    assert run.json["error"]["code"] == "network" and url in run.json["error"]["message"]
    assert "hunter2" not in run.text


def test_a_silent_endpoint_is_given_up(tool):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        run = tool.run(*DESCRIBE, "--endpoint-url", f"http://127.0.0.1:{silent.getsockname()[1]}", code=1)
    assert "no answer for" in run.err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (faults.html(200), "not JSON"),
        (faults.html(403), "HTTP 403"),
        (faults.html(502), "HTTP 502"),
        (faults.truncate, "remaining"),
        (faults.corrupt, "CRC-32"),
        (faults.endless, "longer than"),
    ],
)
def test_a_reply_that_is_never_right_is_one_error(tool, proxy, fault, cause):
    proxy.on(None, fault)
    (line,) = tool.run(*DESCRIBE, "--quiet", code=1).err.splitlines()
    assert "DescribeTable" in line and cause in line and "<" not in line


def test_each_passing_fault_is_ridden_out(tool, proxy):
    for number, fault in enumerate(faults.PASSING, 1):
        proxy.on("DescribeTable", fault, nth=number)
    run = tool.run(*DESCRIBE, "--verbose")
    assert "orders" in run.out and "trying again" in run.err


def test_a_stalled_request_is_sent_again(tool, proxy):
    hold = faults.Hold()
    proxy.on("DescribeTable", hold, nth=1)
    tool.run(*DESCRIBE)
    hold.discard()
    assert proxy.count("DescribeTable") >= 2


def test_a_slow_reply_that_keeps_moving_is_not_cut_off(tool, proxy):
    def drip(body):
        for start in range(10):
            time.sleep(0.45)
            yield body[start * len(body) // 10 : (start + 1) * len(body) // 10]

    proxy.on("DescribeTable", lambda call, forward: Reply(200, drip(forward(call).body), {}), nth=1)
    assert "DescribeTable: " not in tool.run(*DESCRIBE, "--verbose").err


@pytest.mark.parametrize("offset", [-3600, 1500])
def test_a_wrong_clock_is_corrected(tool, proxy, offset):
    def check_time(call, forward):
        now = time.time() + offset
        signed = datetime.datetime.strptime(call.headers["x-amz-date"], "%Y%m%dT%H%M%S%z").timestamp()
        late = abs(signed - now) > 900
        reply = Reply.error("InvalidSignatureException", "Signature expired") if late else forward(call)
        date = email.utils.formatdate(now, usegmt=True)
        return Reply(reply.status, reply.body, {**reply.headers, "date": date})

    proxy.on(None, check_time)
    tool.run(*DESCRIBE)
    assert [call.reply.ok for call in proxy.select("DescribeTable")][:2] == [False, True]


def test_a_denial_names_the_iam_action_and_is_not_retried(tool, proxy):
    proxy.on("DescribeTable", faults.denied)
    assert "dynamodb:DescribeTable" in tool.run(*DESCRIBE, code=1).err
    assert proxy.count("DescribeTable") == 1


def test_a_denial_by_the_tables_own_policy_is_not_laid_to_the_role(tool, proxy):
    wording = "not authorized with an explicit deny in a resource-based policy"
    proxy.on("DescribeTable", faults.error("AccessDeniedException", wording))
    advice = tool.run(*DESCRIBE, code=1).err
    assert "the table's resource policy" in advice and "Allow the IAM action" not in advice


def test_a_proxy_is_used_unless_excepted(tool, proxy, offline):
    dead = offline.env["AWS_ENDPOINT_URL"]
    tool.run(*DESCRIBE, "--endpoint-url", dead, env={"http_proxy": proxy.url})
    assert proxy.calls[0].path.startswith(dead)
    tool.run(*DESCRIBE, env={"http_proxy": dead, "no_proxy": "127.0.0.1"})
    assert (
        "hunter2" not in tool.run(*DESCRIBE, env={"http_proxy": "odd://me:hunter2@127.0.0.1:1"}, code=1).text
    )


def test_the_region_comes_from_the_flag_the_environment_or_the_profile(tool, proxy):
    proxy.on(None, faults.denied)

    def region(*flags, **env):
        tool.run(*DESCRIBE, *flags, env={"AWS_REGION": None, **env}, code=1)
        return proxy.calls[-1].region

    assert "--region" in tool.run(*DESCRIBE, env={"AWS_REGION": None}, code=1).err
    tool.write(".aws/config", "[default]\nregion = eu-west-1\n")
    assert region() == "eu-west-1"
    assert region(AWS_DEFAULT_REGION="eu-west-2") == "eu-west-2"
    assert region(AWS_DEFAULT_REGION="eu-west-2", AWS_REGION="eu-west-3") == "eu-west-3"
    assert region("--region", "us-west-2", AWS_REGION="eu-west-3") == "us-west-2"
    assert "not a Region" in tool.run(*DESCRIBE, "--region", "us-east-1\r\nX: y", code=2).err
