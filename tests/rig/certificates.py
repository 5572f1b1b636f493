"""A company's own certificate authority, and a certificate from it for a server on loopback."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_ROOT = x509.Name.from_rfc4514_string("CN=Acme root")
# OpenSSL finds a certificate in a folder by the hash of its name, which `openssl x509 -hash` prints.
_ROOT_FILE = "72e54648.0"


def company_certificate(folder, address="127.0.0.1"):
    """Return the server's TLS context, and the authority's file, which is alone in its folder."""
    root_key, key, now = (
        ec.generate_private_key(ec.SECP256R1()),
        ec.generate_private_key(ec.SECP256R1()),
        datetime.now(UTC),
    )

    def signed(name, its_key, extension):
        period = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(_ROOT, name, its_key.public_key(), x509.random_serial_number(), *period)
        return builder.add_extension(extension, False).sign(root_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    (folder / "trusted").mkdir()
    (root := folder / "trusted" / _ROOT_FILE).write_bytes(signed(_ROOT, root_key, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    own = signed(x509.Name.from_rfc4514_string("CN=Model"), key, names)
    (folder / "server.pem").write_bytes(own + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context, root
