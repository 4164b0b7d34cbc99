"""Reading a certificate for the verifier."""

import os
from collections.abc import Mapping
from typing import Any

from conic._verify import Verification, check
from conic._verify.exact import CertificateError
from spectral import InputError
from spectral._support import read_json, user_path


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
        return check(dict(certificate) if isinstance(certificate, Mapping) else read_json(user_path(certificate)))
    except (CertificateError, InputError) as error:
        raise InputError(f"cannot verify {name}: {error}") from None
