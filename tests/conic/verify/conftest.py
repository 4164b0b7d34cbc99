"""A verifier whose guards can be switched off one at a time. A guard is one call of `require`."""

import ast
import inspect
import sys
from pathlib import Path

import pytest

from conic._verify import check, exact


class Guards:
    """Each guard is known by its file's name and its line."""

    def __init__(self):
        self._waived = None
        self._failed = []

    def require(self, condition, failure):
        if not condition:
            caller = inspect.currentframe().f_back
            guard = (Path(caller.f_code.co_filename).name, caller.f_lineno)
            if guard != self._waived:
                self._failed.append(guard)
                raise exact.CertificateError(failure)

    def only_one_that_stops(self, certificate, failure):
        """Assert that one guard stops the certificate, with this text, and that it verifies without that guard."""
        self._waived, self._failed = None, []
        try:
            said = " ".join(check(certificate).failures)
        except exact.CertificateError as error:
            said = str(error)
        assert failure in said
        self._waived = self._failed[-1]
        assert check(certificate).failures == (), failure
        return self._waived

    def in_files(self, wanted):
        """Return the source text of each guard's condition, for the files whose name is `wanted`."""
        conditions = {}
        for path in Path(exact.__file__).parent.glob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if wanted(path.name) and isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
                    conditions[path.name, node.lineno] = ast.unparse(node.args[0])
        return conditions


@pytest.fixture
def guards(monkeypatch):
    guards = Guards()
    for name, module in list(sys.modules.items()):
        if name.startswith("conic._verify") and hasattr(module, "require"):
            monkeypatch.setattr(module, "require", guards.require)
    return guards
