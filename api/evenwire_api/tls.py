"""A private certificate authority, for a control plane that has no public certificate."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from evenwire_control.core import clock
from evenwire_control.core.errors import SetupError
from evenwire_control.core.files import write_private

_CA_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Evenwire private CA")])
_SERVER_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Evenwire control plane")])
_CA_LIFE = timedelta(days=3650)
_SERVER_LIFE = timedelta(days=825)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None = None
    """None if the certificate's file holds it."""
    ca: Path | None = None


def from_private_ca(state: Path, names: Sequence[str]) -> Tls:
    """Issue a new server certificate, from a CA that is made once and kept in `state`."""
    ca_file, ca_key_file, server_file = state / "ca.pem", state / "ca.key", state / "server.pem"
    if not ca_file.exists():
        _create_ca(ca_file, ca_key_file)
    ca_key = serialization.load_pem_private_key(ca_key_file.read_bytes(), None)
    if not isinstance(ca_key, ec.EllipticCurvePrivateKey):
        raise SetupError(f"{ca_key_file} is not the key that Evenwire made.")
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    certificate = (
        _builder(_SERVER_NAME, key, _SERVER_LIFE)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, names)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer, critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    write_private(server_file, certificate.public_bytes(serialization.Encoding.PEM) + _pem(key))
    return Tls(server_file, ca=ca_file)


def _create_ca(ca_file: Path, key_file: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _builder(_CA_NAME, key, _CA_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    write_private(key_file, _pem(key))
    write_private(ca_file, certificate.public_bytes(serialization.Encoding.PEM))


def _builder(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    # The certificate starts a day ago, so that a host whose clock is behind accepts it.
    start = clock.now() - timedelta(days=1)
    builder = x509.CertificateBuilder(
        _CA_NAME, subject, key.public_key(), x509.random_serial_number(), start, start + life
    )
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    return builder.add_extension(identifier, critical=False)


def _general_name(name: str) -> x509.GeneralName:
    if not name.isascii():
        raise SetupError(f"Write the name {name} in its ASCII (xn--) form.")
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
