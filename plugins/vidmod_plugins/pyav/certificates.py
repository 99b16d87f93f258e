"""The certificates that TLS servers are verified against: those that Python itself trusts.

They are the system's, unless SSL_CERT_FILE or SSL_CERT_DIR names others. The FFmpeg in PyAV's
wheels looks only where the system that built it keeps them.
"""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_HASHED_NAME = re.compile(r"[0-9a-f]{8}\.\d+")  # OpenSSL reads no other files in such a folder


@contextmanager
def certificate_file() -> Iterator[str]:
    """The path of one file that holds them all, which is the only form that FFmpeg takes."""
    context = ssl.create_default_context()
    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    for folder in (os.environ.get(paths.openssl_capath_env) or paths.openssl_capath).split(
        os.pathsep
    ):
        files += [path for path in Path(folder).glob("*") if _HASHED_NAME.fullmatch(path.name)]
    # Windows keeps them in no file, and Python loads them from its store.
    texts = [ssl.DER_cert_to_PEM_cert(der).encode() for der in context.get_ca_certs(True)]
    for file in files:
        with suppress(OSError):
            texts.append(file.read_bytes())
    with TemporaryDirectory() as folder:
        bundle = Path(folder, "certificates.pem")
        bundle.write_bytes(b"\n".join(texts))
        yield str(bundle)
