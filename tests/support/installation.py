"""The build as `meson install` leaves it, and programs compiled against that."""

import json
import os
import re
import shlex
import subprocess

from clusters import BUILD


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_facts(name):
    return json.loads((BUILD / f"meson-info/intro-{name}.json").read_text())


def build_option(name):
    return next(option["value"] for option in build_facts("buildoptions") if option["name"] == name)


def install(stage, prefix):
    """Installs into a prefix that the build was not configured for."""
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    return (stage / build_option("prefix").lstrip("/")).rename(prefix)


def package_flags(prefix, *query):
    search = os.environ | {"PKG_CONFIG_PATH": str(prefix / build_option("libdir") / "pkgconfig")}
    return shlex.split(output_of("pkg-config", f"--define-variable=prefix={prefix}", *query, env=search))


def compile_c(source, binary, *flags):
    """With the build's own compiler and sanitizers."""
    sanitizers = re.findall("address|undefined|thread", str(build_option("b_sanitize")))
    command = json.loads((BUILD / "compile_commands.json").read_text())[0]["command"]
    compiler = shlex.split(command.partition(" -")[0])
    checks = ["-g", "-Wall", "-Werror", *(f"-fsanitize={name}" for name in sanitizers)]
    output_of(*compiler, *checks, source, "-o", binary, "-pthread", *flags)
    return binary


def build_program(prefix, source, binary, *packages):
    flags = package_flags(prefix, "--cflags", "--libs", "feedline", *packages)
    return compile_c(source, binary, *flags, f"-Wl,-rpath,{prefix / build_option('libdir')}")


def build_plugin(prefix, source, binary, *flags):
    headers = package_flags(prefix, "--cflags", "feedline")
    return compile_c(source, binary, "-D_GNU_SOURCE", "-shared", "-fPIC", *headers, *flags)
