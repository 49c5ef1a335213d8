"""Every source of credentials, on moto's STS, the real AWS CLI and mocks on 127.0.0.1."""

import contextlib
import datetime
import hashlib
import json
import os
import time
import urllib.parse
from pathlib import Path

import boto3
import pytest
from support import faults, wait_until
from support.paths import find_program
from support.proxy.call import Reply
from support.proxy.server import Server
from support.witness import CONFIG

DESCRIBE = ("schema", "orders")
SECRET, TOKEN = "a-hidden-secret", "a-hidden-token" + "x" * 1200
ROLE = "arn:aws:iam::123456789012:role/"
KEYS = f"aws_access_key_id = STATIC\naws_secret_access_key = {SECRET}\n"


@pytest.fixture(autouse=True)
def machine(db, tool):
    """A machine with no keys in its environment, on which no run may print a secret."""
    db.create("orders", items=6)
    del tool.env["AWS_ACCESS_KEY_ID"], tool.env["AWS_SECRET_ACCESS_KEY"]
    yield
    logs = [path.read_text() for path in tool.home.glob("*.log")]
    assert not [text for text in logs + [run.text for run in tool.runs] if "a-hidden-" in text]


@pytest.fixture
def mock():
    """mock(answer) serves answer(call) and returns the server, with its `calls`."""
    with contextlib.ExitStack() as stack:

        def serve(answer):
            def record(call):
                server.calls.append(call)
                return answer(call)

            server = Server(record)
            server.calls = []
            return stack.enter_context(contextlib.closing(server))

        yield serve


def iso(seconds_from_now):
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds_from_now)).isoformat()


def document(key, token_member="Token", **members):
    return {
        "AccessKeyId": key,
        "SecretAccessKey": SECRET,
        token_member: TOKEN,
        "Expiration": iso(3600),
        **members,
    }


def script(tool, name, body):
    path = tool.write(name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def printer(key, **members):
    return f"echo '{json.dumps(document(key, 'SessionToken', Version=1, **members))}'"


def key_used(tool, proxy, *flags, input=b"", **env):
    tool.run(*DESCRIBE, "--verbose", "--log", "run.log", *flags, env=env, input=input)
    return proxy.select("DescribeTable")[-1].access_key


def refusal(tool, proxy, *flags, **env):
    error = tool.run(*DESCRIBE, "--verbose", "--json", *flags, env=env, code=1).json["error"]
    assert error["code"] == "credentials" and not proxy.count("DescribeTable")
    return error["message"]


def form(call):
    return dict(urllib.parse.parse_qsl(call.body.decode()))


def issued(call):
    return call.reply.body.decode().partition("<AccessKeyId>")[2].partition("<")[0]


def test_no_credentials_at_all(tool, proxy):
    assert "AWS_ACCESS_KEY_ID" in refusal(tool, proxy)


def test_the_order_of_the_chain(tool, proxy, mock):
    container = mock(lambda call: Reply.of(document("CONTAINER")))
    tool.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = container.url
    assert key_used(tool, proxy) == "CONTAINER"
    tool.write(".aws/config", "[default]\n" + KEYS)
    assert key_used(tool, proxy) == "STATIC"
    tool.write(
        ".aws/config", f"[default]\n{KEYS}credential_process = {script(tool, 'p', printer('PROCESS'))}\n"
    )
    assert key_used(tool, proxy) == "PROCESS"
    tool.write(
        ".aws/credentials", "[default]\n" + KEYS.replace("STATIC", "FILE") + f"aws_session_token={TOKEN}"
    )
    assert key_used(tool, proxy) == "FILE"
    assert proxy.calls[-1].headers["x-amz-security-token"] == TOKEN
    tool.env.update(AWS_ACCESS_KEY_ID="ENVIRONMENT", AWS_SECRET_ACCESS_KEY=SECRET)
    assert key_used(tool, proxy, AWS_PROFILE="default") == "ENVIRONMENT"
    assert key_used(tool, proxy, "--profile", "default") == "FILE"


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ("aws_access_key_id = HALF", "secret access key is missing"),
        (f"{KEYS}aws_session_token = a-hidden-\n  X-Evil: 1", "session token holds"),
        ("credential_process = /no/such/program", "cannot be run"),
        ("credential_process = 'unclosed", "never closed"),
        ("credential_process = sh -c 'echo a-hidden-; echo log in first >&2; exit 3'", "3: log in first"),
        ("credential_process = echo a-hidden-", "not a JSON object"),
        ("credential_process = yes", "more than 1 MB"),
        (f"credential_process = {printer('K', Expiration='soon')}", "expiration"),
        (f"role_arn = {ROLE}a", "either source_profile or credential_source"),
        (f"role_arn = {ROLE}a\nsource_profile = gone", '"gone" does not exist'),
        (
            f"role_arn = {ROLE}a\nsource_profile = b\n[profile b]\nrole_arn = b\nsource_profile = default",
            "loop",
        ),
        (f"role_arn = {ROLE}a\ncredential_source = Environment", "has no credentials"),
        (f"role_arn = {ROLE}a\ncredential_source = Elsewhere", "Elsewhere"),
        (f"role_arn = {ROLE}a\nweb_identity_token_file = gone", "cannot read gone"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_broken_source_never_leads_to_another_identity(tool, proxy, mock, profile, cause):
    container = mock(lambda call: Reply.of(document("CONTAINER")))
    tool.write(".aws/config", f"[default]\n{profile}\n")
    assert cause in refusal(tool, proxy, AWS_CONTAINER_CREDENTIALS_FULL_URI=container.url)
    assert not container.calls


def test_a_chain_of_roles(tool, proxy):
    tool.write(
        ".aws/config",
        f"[profile first]\n{KEYS}role_arn = {ROLE}first\nsource_profile = first\n"
        f"[profile second]\nrole_arn = {ROLE}second\nsource_profile = first\n"
        f"[profile third]\nrole_arn = {ROLE}third\nsource_profile = second\n"
        "external_id = a+b=c&d\nrole_session_name = me@work\nduration_seconds = 900\n",
    )
    key = key_used(tool, proxy, "--profile", "third")
    second, third = proxy.select("AssumeRole")
    assert (second.access_key, third.access_key, key) == ("STATIC", issued(second), issued(third))
    assert form(second)["RoleArn"] == ROLE + "second" and third.service == "sts"
    wanted = {"ExternalId": "a+b=c&d", "RoleSessionName": "me@work", "DurationSeconds": "900"}
    assert wanted.items() <= form(third).items()
    assert key_used(tool, proxy, "--profile", "first") == issued(proxy.select("AssumeRole")[-1])


def test_a_role_assumed_with_the_environments_keys(tool, proxy):
    tool.write(".aws/config", f"[profile work]\nrole_arn = {ROLE}a\ncredential_source = Environment\n")
    key = key_used(tool, proxy, "--profile", "work", AWS_ACCESS_KEY_ID="BASE", AWS_SECRET_ACCESS_KEY=SECRET)
    (call,) = proxy.select("AssumeRole")
    assert (call.access_key, key) == ("BASE", issued(call))


def test_a_role_that_is_denied(tool, proxy):
    body = (
        b"<ErrorResponse><Error><Code>AccessDenied</Code><Message>not yours</Message></Error></ErrorResponse>"
    )
    proxy.on("AssumeRole", lambda call, forward: Reply(403, body, {}))
    tool.write(".aws/config", f"[default]\n{KEYS}role_arn = {ROLE}a\nsource_profile = default\n")
    message = refusal(tool, proxy)
    assert "not yours" in message and "sts:AssumeRole" in message


def test_a_web_identity_token_is_read_again_for_each_renewal(tool, proxy):
    path = tool.write("token", "a-hidden-first\n")

    def expire(call, forward):
        path.write_text("a-hidden-second")
        return Reply.error("ExpiredTokenException", "expired")

    proxy.on("DescribeTable", expire, nth=1)
    key = key_used(tool, proxy, AWS_WEB_IDENTITY_TOKEN_FILE=path, AWS_ROLE_ARN=ROLE + "ci")
    calls = proxy.select("AssumeRoleWithWebIdentity")
    assert [form(call)["WebIdentityToken"] for call in calls] == ["a-hidden-first", "a-hidden-second"]
    assert key == issued(calls[1]) and "authorization" not in calls[0].headers


def test_signatures_pass_motos_check(new_world):
    world = new_world("bare-moto", INITIAL_NO_AUTH_ACTION_COUNT="6")  # the six calls that set it up
    world.db.client.create_table(
        TableName="orders",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    iam = boto3.Session("a", "b").client("iam", "us-east-1", endpoint_url=world.emulator_url, config=CONFIG)
    allow = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    policy = {
        "PolicyName": "all",
        "PolicyDocument": json.dumps({"Version": "2012-10-17", "Statement": [allow]}),
    }
    user = iam.create_user(UserName="me")["User"]["Arn"]
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": user}}
    iam.put_user_policy(UserName="me", **policy)
    keys = iam.create_access_key(UserName="me")["AccessKey"]
    iam.create_role(RoleName="work", AssumeRolePolicyDocument=json.dumps({"Statement": [trust]}))
    iam.put_role_policy(RoleName="work", **policy)

    tool = world.tool
    tool.env.update(AWS_ACCESS_KEY_ID=keys["AccessKeyId"])
    assert "Check the secret key" in tool.run(*DESCRIBE, code=1).err
    tool.env.update(AWS_SECRET_ACCESS_KEY=keys["SecretAccessKey"])
    tool.run(*DESCRIBE)
    tool.write(".aws/config", f"[profile work]\nrole_arn = {ROLE}work\ncredential_source = Environment\n")
    tool.run(*DESCRIBE, "--profile", "work")


def test_a_credential_process_gets_its_words_without_a_shell(tool, proxy):
    helper = script(tool, "my helper", f'printf "%s\\n" "$@" > words\n{printer("PROCESS")}')
    tool.write(".aws/config", f'[default]\ncredential_process = "{helper}" \'a  b\' c\\ d "" $HOME ;x *\n')
    assert key_used(tool, proxy) == "PROCESS"
    assert (tool.home / "words").read_text().splitlines() == ["a  b", "c d", "", "$HOME", ";x", "*"]


def test_a_process_that_hangs_ends_with_the_run(tool):
    tool.write(
        ".aws/config",
        f"[default]\ncredential_process = {script(tool, 'p', 'echo $$ > pid; exec sleep 600')}\n",
    )
    tool.run("verify", "orders", "other", "--time-limit", "2s", code=75)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tool.home / "pid").read_text()), 0)


def test_the_containers_endpoint(tool, proxy, mock, offline):
    replies = iter([Reply(500, b"", {}), Reply.of(document("CONTAINER"))])
    container = mock(lambda call: next(replies))
    tool.env.update(
        AWS_CONTAINER_CREDENTIALS_FULL_URI=container.url + "/v1?id=7",
        AWS_CONTAINER_AUTHORIZATION_TOKEN="a-hidden-\r\nX-Evil: 1",
    )
    assert "line break" in refusal(tool, proxy)
    tool.env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = tool.write("token", "Bearer a-hidden-\n")
    dead = offline.env["AWS_ENDPOINT_URL"]
    assert key_used(tool, proxy, "--endpoint-url", dead, http_proxy=proxy.url) == "CONTAINER"
    call = container.calls[-1]
    assert (call.method, call.path, call.headers["authorization"]) == ("GET", "/v1?id=7", "Bearer a-hidden-")


def instance(tool, mock, token_status=200, role_status=200):
    def answer(call):
        if (call.method, call.path) == ("PUT", "/latest/api/token"):
            assert call.headers["x-aws-ec2-metadata-token-ttl-seconds"]
            return Reply(token_status, b"a-hidden-pass", {})
        if token_status == 200 and call.headers.get("x-aws-ec2-metadata-token") != "a-hidden-pass":
            return Reply(401, b"", {})
        role = call.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return Reply.of(document(role)) if role else Reply(role_status, b"INSTANCE\n", {})

    server = mock(answer)
    tool.env.update(AWS_EC2_METADATA_SERVICE_ENDPOINT=server.url + "/", AWS_EC2_METADATA_DISABLED="false")
    return server


def test_the_instances_role(tool, proxy, mock):
    server = instance(tool, mock)
    assert "no AWS credentials" in refusal(tool, proxy, AWS_EC2_METADATA_DISABLED="true") and not server.calls
    assert key_used(tool, proxy) == "INSTANCE"


def test_an_instance_without_tokens(tool, proxy, mock):
    instance(tool, mock, token_status=405)
    assert "HTTP 405" in refusal(tool, proxy, AWS_EC2_METADATA_V1_DISABLED="true")
    assert key_used(tool, proxy) == "INSTANCE"


def test_an_instance_without_a_role_and_a_machine_that_is_no_instance(tool, proxy, mock, offline):
    instance(tool, mock, role_status=404)
    assert "no AWS credentials" in refusal(tool, proxy)
    dead = offline.env["AWS_ENDPOINT_URL"]
    assert "no AWS credentials" in refusal(tool, proxy, AWS_EC2_METADATA_SERVICE_ENDPOINT=dead)


@pytest.fixture
def aws_cli(tool):
    tool.env["PATH"] = os.pathsep.join([str(Path(find_program("aws")).parent), tool.env["PATH"]])


def test_single_sign_on_through_the_aws_cli(tool, proxy, mock, aws_cli):
    keys = {"accessKeyId": "SSO", "secretAccessKey": SECRET, "sessionToken": TOKEN}
    portal = mock(
        lambda call: Reply.of({"roleCredentials": {**keys, "expiration": int(time.time() + 3600) * 1000}})
    )
    tool.env["AWS_ENDPOINT_URL_SSO"] = portal.url
    tool.write(
        ".aws/config",
        "[default]\nsso_session = corp\nsso_account_id = 123456789012\nsso_role_name = Admin\n"
        f"[sso-session corp]\nsso_region = us-east-1\nsso_start_url = {portal.url}\n",
    )
    assert "aws sso login" in refusal(tool, proxy)
    cached = {"accessToken": "a-hidden-bearer", "expiresAt": iso(7200)}
    tool.write(f".aws/sso/cache/{hashlib.sha1(b'corp').hexdigest()}.json", json.dumps(cached))
    assert key_used(tool, proxy) == "SSO"


def test_a_role_with_mfa_through_the_aws_cli(tool, proxy, aws_cli):
    tool.write(
        ".aws/config",
        f"[default]\n{KEYS}[profile work]\nrole_arn = {ROLE}a\nsource_profile = default\n"
        "mfa_serial = arn:aws:iam::123456789012:mfa/me\n",
    )
    key = key_used(tool, proxy, "--profile", "work", input="654321\n")
    (call,) = proxy.select("AssumeRole")
    assert (form(call)["TokenCode"], key) == ("654321", issued(call))


def test_a_console_login_is_left_to_the_aws_cli(tool, proxy):
    tool.write(".aws/config", "[profile my work]\nlogin_session = arn:aws:iam::123456789012:user/me\n")
    tool.env.update(PATH=tool.home / "bin", AWS_PROFILE="my work")
    assert "Install the AWS CLI" in refusal(tool, proxy)
    script(tool, "bin/aws", f'printf "%s|" "$@" > words\n{printer("LOGIN")}')
    assert key_used(tool, proxy) == "LOGIN"
    assert (
        tool.home / "words"
    ).read_text() == "configure|export-credentials|--profile=my work|--format=process|"


def test_an_expired_token_is_renewed_once(tool, proxy):
    proxy.on(None, faults.error("ExpiredTokenException", f"The token {TOKEN} has expired"))
    env = {"AWS_ACCESS_KEY_ID": "OLD", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
    assert (
        "Renew the credentials from the environment" in tool.run(*DESCRIBE, "--verbose", env=env, code=1).err
    )
    assert proxy.count("DescribeTable") == 2


def test_a_run_goes_on_while_its_keys_are_renewed_and_if_that_fails(tool, proxy, mock):
    def answer(call):
        if len(container.calls) == 1:
            return Reply.of(document("FIRST", Expiration=iso(10)))
        wait_until(lambda: proxy.count("DescribeTable") >= 3, "a request during the renewal")
        return Reply(403, b"", {})

    def keep_busy(call, forward):
        if proxy.count("DescribeTable") == 2:
            time.sleep(5.1)  # renewal is due at half of the keys' life
        return faults.throttled(call, forward)

    container = mock(answer)
    tool.env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = container.url
    proxy.on("DescribeTable", keep_busy, when=lambda call: "going on with" not in tool.runs[-1].err)
    assert key_used(tool, proxy) == "FIRST"
    assert "cannot renew credentials" in tool.runs[-1].err
