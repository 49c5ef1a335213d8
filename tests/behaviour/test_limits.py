"""Input past a stated limit is refused, with a message that names the limit."""

import os

import pytest

MB = 1024 * 1024
STATUS = ("status", "orders")
WEB_IDENTITY = {"AWS_ACCESS_KEY_ID": None, "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/deploy"}
READERS = {
    "state": (("copy", "orders", "twin", "--state", "large"), {}, 1, 32),
    "file": (("plan", "-f", "large"), {}, 2, 64),
    "plan": (("apply", "--plan", "large"), {}, 2, 64),
    "config": (STATUS, {"AWS_CONFIG_FILE": "large"}, 1, 8),
    "credentials": (STATUS, {"AWS_SHARED_CREDENTIALS_FILE": "large"}, 1, 8),
    "token": (STATUS, {"AWS_WEB_IDENTITY_TOKEN_FILE": "large", **WEB_IDENTITY}, 1, 8),
    "certificates": ((*STATUS, "--ca-bundle", "large"), {}, 2, 8),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_file_past_its_limit_is_refused(db, tool, reader):
    command, env, code, limit = READERS[reader]
    db.create("orders")
    db.create("twin")
    os.truncate(tool.write("large", "["), limit * MB + 1)
    assert f"limit of {limit} MB" in tool.run(*command, env=env, code=code).err


def test_a_pipe_is_no_ca_bundle(offline):
    os.mkfifo(offline.home / "fifo")
    assert "must be a regular file" in offline.run(*STATUS, "--ca-bundle", "fifo", code=2).err


def test_a_config_file_of_countless_sections_is_refused(offline):
    path = offline.write("config", "".join(f"[{n}]\n" for n in range(200_001)))
    assert (
        "config:200001: the file is past the limit"
        in offline.run(*STATUS, env={"AWS_CONFIG_FILE": path}, code=1).err
    )


@pytest.mark.parametrize("option", ["--gsi", "--lsi", "--drop-gsi", "--project", "--capacity", "--param"])
def test_an_option_can_be_repeated_200_times(offline, option):
    words = [f"{option}=index{n}=a{n}" for n in range(201)]
    assert f"{option} can be given at most 200 times" in offline.run("plan", "orders", *words, code=2).err
    assert "at most 200" not in offline.run("plan", "orders", *words[:200], code=(1, 2)).err
