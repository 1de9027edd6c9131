"""The token and the certificate, made once and kept where only their owner can read them."""

import datetime
import ipaddress
import os
import secrets
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

VALID_DAYS = 800  # iOS refuses more than 825
RENEW_DAYS = 14
VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "utun", "vEthernet")
SERVER_FILE, AUTHORITY_FILE = "server.pem", "authority.crt"


def lan_addresses() -> list[str]:
    """This computer's IPv4 addresses, the likeliest to reach a phone first."""
    states = psutil.net_if_stats()
    found = [
        (name.startswith(VIRTUAL_INTERFACES), not address.is_private, str(address))
        for name, entries in psutil.net_if_addrs().items()
        if name in states and states[name].isup
        for address in (ipaddress.ip_address(entry.address) for entry in entries if entry.family == socket.AF_INET)
        if not (address.is_loopback or address.is_link_local)
    ]
    return [address for *_, address in sorted(found)]


def _write_private(path: Path, content: bytes, replace: bool) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent)  # mode 0600 from the start
    with os.fdopen(handle, "wb") as file:
        file.write(content)
    try:
        (os.replace if replace else os.link)(name, path)
    except FileExistsError:
        pass  # a replica that shares the folder was first
    finally:
        Path(name).unlink(missing_ok=True)


def kept_token(folder: Path) -> str:
    if not (folder / "token").exists():
        _write_private(folder / "token", secrets.token_urlsafe(24).encode(), replace=False)
    return (folder / "token").read_text().strip()


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def read_certificate(path: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificates(path.read_bytes())[0]


def fingerprint(path: Path) -> str:
    return read_certificate(path).fingerprint(hashes.SHA256()).hex(":").upper()


def kept_certificate(folder: Path, host: str) -> Path:
    """A file with a key and certificate for `host` and loopback, made anew if the address changed or it ran out."""
    path, names = (
        folder / SERVER_FILE,
        [_general_name(each) for each in dict.fromkeys((host, "localhost", "127.0.0.1"))],
    )
    if path.exists():
        kept = read_certificate(path)
        left = kept.not_valid_after_utc - datetime.datetime.now(datetime.UTC)
        if left.days > RENEW_DAYS and set(names) <= set(
            kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        ):
            return path
    authority, server = _issue(names)
    _write_private(folder / AUTHORITY_FILE, authority, replace=True)
    _write_private(path, server, replace=True)
    return path


def _issue(names: Sequence[x509.GeneralName]) -> tuple[bytes, bytes]:
    """An authority that can vouch for `names` alone, and the one leaf it signs. Its key is never stored."""
    authority_key, leaf_key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"Sonolens authority {secrets.token_hex(3)}")])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)

    def signed(subject: x509.Name, key: ec.EllipticCurvePrivateKey, names: x509.ExtensionType) -> bytes:
        is_authority = key is authority_key
        usage = x509.KeyUsage(not is_authority, False, False, False, False, is_authority, is_authority, False, False)
        return (
            x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(start + datetime.timedelta(days=VALID_DAYS))
            .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(names, critical=is_authority)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False
            )
            .sign(authority_key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    permitted = [
        x509.IPAddress(ipaddress.ip_network(name.value)) if isinstance(name, x509.IPAddress) else name for name in names
    ]
    authority = signed(issuer, authority_key, x509.NameConstraints(permitted, None))
    leaf = signed(
        x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Sonolens server")]),
        leaf_key,
        x509.SubjectAlternativeName(names),
    )
    private = leaf_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return authority, leaf + private
