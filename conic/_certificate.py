"""Reading a certificate for the verifier."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conic._verify import Verification, check
from conic._verify.exact import CertificateError
from spectral import InputError
from spectral._files import unique_keys, user_path


def verify(certificate: Mapping[str, Any] | str | os.PathLike[str]) -> Verification:
    """Check a certificate, or the file that holds one, in exact arithmetic.

    The result is true only if both bounds hold. What is not a certificate at all raises `spectral.InputError`.

    >>> import conic
    >>> certificate = conic.solve([0.3, -0.5]).certificate()
    >>> certificate["claim"]["h_min"] = 2
    >>> result = verify(certificate)
    >>> bool(result), result.lower, result.failures
    (False, True, ('upper bound: it uses 3 rays',))
    """
    name = "the document" if isinstance(certificate, Mapping) else repr(str(certificate))
    try:
        return check(dict(certificate) if isinstance(certificate, Mapping) else _load(user_path(certificate)))
    except CertificateError as error:
        raise InputError(f"cannot verify {name}: {error}") from None


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=unique_keys)
    except OSError as error:
        raise CertificateError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise CertificateError(f"it is not valid JSON ({error})") from None
