"""Reading a certificate for the verifier."""

import os
from collections.abc import Mapping
from typing import Any

from conic._verify import Verification, check
from conic._verify.exact import CertificateError
from spectral import InputError
from spectral._support import progress, read_json, user_path


def verify(certificate: Mapping[str, Any] | str | os.PathLike[str]) -> Verification:
    """Check a certificate in exact arithmetic, with code that shares nothing with the solver.

    Args:
        certificate: The document that `Cover.certificate` returns, or the path of a JSON file that holds one.

    Returns:
        Which bounds hold, and why any other fails. It is true only if both hold.

    Raises:
        spectral.InputError: The file cannot be read, it is no certificate at all, or its format is too new.

    Examples:
        >>> import conic
        >>> certificate = conic.solve([0.3, -0.5]).certificate()
        >>> bool(verify(certificate))
        True
        >>> certificate["claim"]["h_min"] = 2
        >>> result = verify(certificate)
        >>> bool(result), result.lower, result.failures
        (False, True, ('upper bound: it uses 3 rays',))
    """
    name = "the document" if isinstance(certificate, Mapping) else repr(str(certificate))
    try:
        document = dict(certificate) if isinstance(certificate, Mapping) else read_json(user_path(certificate))
        with progress("Verifying the certificate"):
            return check(document)
    except (CertificateError, InputError) as error:
        raise InputError(f"cannot verify {name}: {error}") from None
