"""The task of --verify: check a certificate."""

import argparse
import json

from conic._certificate.checking import verify
from conic._output.verification import verification_text


def verify_certificate(args: argparse.Namespace) -> int:
    """Print which bounds the certificate proves. Return the exit status: 0 if it proves both, and else 1."""
    result = verify(args.verify)
    print(json.dumps(result.to_json()) if args.json else verification_text(result))
    return 0 if result else 1
