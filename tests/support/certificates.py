"""Authorities and certificates, made with the openssl command."""

import subprocess
from pathlib import Path


def issue(folder: Path, name: str, authority: str | None = None, host: str = "localhost") -> None:
    """Writes NAME.key and NAME.pem, which holds the whole chain. Without an authority, it makes one."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if authority:
        command += f" -CA {authority}.pem -CAkey {authority}.key"
        command += f" -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{host}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    if authority:
        with (folder / f"{name}.pem").open("a") as chain:
            chain.write((folder / f"{authority}.pem").read_text())
