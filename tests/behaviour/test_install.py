"""Builds a clone as a newcomer would, installs it each way outside the checkout, and runs the main job."""

import fcntl
import os
import re
import shutil
import signal
import subprocess

import pytest
from support import ROOT, wait_until
from support.scenes import LIVE, STATUS

INSTALLED = [
    "bin/add-gsi",
    "include/addgsi/addgsi.h",
    "share/man/man1/add-gsi.1",
    "share/add-gsi/schemas/report.schema.json",
    "share/bash-completion/completions/add-gsi",
    "share/fish/vendor_completions.d/add-gsi.fish",
    "share/zsh/*/_add-gsi",
    "share/doc/add-gsi/reference/commands.md",
    "share/doc/add-gsi/examples/embed.c",
]
WITH_PKG_CONFIG = 'cc embed.c -o embed $(PKG_CONFIG_PATH="$LIB/pkgconfig" pkg-config --cflags --libs addgsi)'
CONSUMER = """
cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(addgsi 0.1 REQUIRED)
add_executable(embed embed.c)
target_link_libraries(embed addgsi::addgsi)
"""


def sh(script, folder, code=0, **env):
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        **{name: str(value) for name, value in env.items()},
    }
    run = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == code, f"{script}\n{run.stdout[-3000:]}\n{run.stderr[-3000:]}"
    return run.stdout + run.stderr


def build_and_install(folder):
    """The repository is made of the working tree, so that changes not yet committed are tested too."""
    for name in ("src", "include", "schemas", "docs"):
        shutil.copytree(ROOT / name, folder / "origin" / name, dirs_exist_ok=True)
    shutil.copy(ROOT / "CMakeLists.txt", folder / "origin")
    sh(
        """git init -q origin && git -C origin add .
        git -C origin -c user.name=test -c user.email= commit -qm Source
        git clone -q "file://$PWD/origin" clone && cd clone
        cmake -B build && cmake --build build --parallel "$(nproc)"
        cmake --install build --prefix "$HOME/from source"
        cpack --config build/CPackConfig.cmake -B .. && cd ..
        mkdir tarball && tar -xzf add-gsi-*.tar.gz -C tarball --strip-components 1
        dpkg -x add-gsi_*.deb deb
        cp clone/build/compile_commands.json . && rm -rf origin clone && touch finished""",
        folder,
    )


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Built once, however many workers run the tests."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "packages"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "origin").exists() and not (folder / "finished").exists():
            build_and_install(folder)
    assert (folder / "finished").exists(), "the build failed in another test"
    return folder


def run_the_main_job(db, tool, program, **env):
    db.create("orders", items=30)
    tool.run("apply", "orders", "--gsi", "by-customer=customer", program=program, env=env)
    rebuild = ("apply", "orders", "--lsi", "by-time=created:N")
    tool.run(*rebuild, program=program, env=env, code=4)
    tool.run(*rebuild, "--offline", "--yes", program=program, env=env)
    assert sorted(db.indexes("orders_v2")) == ["by-customer", "by-time"]
    db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("prefix", ["from source", "tarball", "deb/usr"])
def test_each_installation_is_whole_and_does_the_main_job(packages, db, tool, prefix):
    assert not [name for name in INSTALLED if not [*(packages / prefix).glob(f"{name}*")]]
    run_the_main_job(db, tool, packages / prefix / "bin/add-gsi")


def test_a_plain_build_is_optimised_and_its_package_names_what_it_needs(packages):
    assert " -O3 " in (packages / "compile_commands.json").read_text()
    depends = sh("dpkg-deb --field add-gsi_*.deb Depends", packages)
    assert all(name in depends for name in ("libuv", "libcurl", "libjansson", "ca-certificates"))


def test_the_library_exports_its_headers_and_nothing_else(packages):
    headers = "".join(path.read_text() for path in (packages / "tarball/include/addgsi").iterdir())
    exported = sh("nm -D --defined-only --format=just-symbols tarball/lib*/libaddgsi.so", packages).split()
    assert set(exported) == set(re.findall(r"\b(gsi_\w+)(?<!_fn)\(", headers))


@pytest.mark.parametrize(
    "build",
    [
        WITH_PKG_CONFIG,
        'cmake . -DCMAKE_PREFIX_PATH="$LIB/.." && cmake --build .',
    ],
    ids=["pkg-config", "cmake"],
)
def test_a_program_uses_the_installed_library_on_its_own_loop(packages, db, tool, build):
    (library,) = (packages / "tarball").glob("lib*")
    shutil.copy(packages / "tarball/share/doc/add-gsi/examples/embed.c", tool.home)
    tool.write("CMakeLists.txt", CONSUMER)
    sh(build, tool.home, LIB=library)
    run_the_main_job(db, tool, tool.home / "embed", LD_LIBRARY_PATH=library)


def test_a_program_pauses_its_run_as_the_command_would(packages, db, tool):
    (library,) = (packages / "tarball").glob("lib*")
    shutil.copy(packages / "tarball/share/doc/add-gsi/examples/embed.c", tool.home)
    sh(WITH_PKG_CONFIG, tool.home, LIB=library)
    db.create("orders", 200)
    run = tool.start(
        *LIVE[:-1], "--max-wcu", "0.02", program=tool.home / "embed", env={"LD_LIBRARY_PATH": library}
    )
    wait_until(lambda: "copy" in run.err)
    for paused in (True, False):
        run.signal(signal.SIGUSR1)
        wait_until(lambda paused=paused: tool.run(*STATUS).json["paused"] == paused)
    tool.run("pace", "orders", "--max-wcu", "unlimited")
    run.wait()


def test_missing_libraries_are_named_with_their_packages(tmp_path):
    said = sh('cmake -S "$ROOT" -B build', tmp_path, code=1, ROOT=ROOT, PKG_CONFIG_LIBDIR=tmp_path)
    assert re.search(r"apt-get install libuv1-dev .* libexpat1-dev", said)
