"""Memory that one batch frees is there for the next."""

import platform
import subprocess
import sys

import pytest

# It prints the page faults of twenty batches, before and after the call. A process of its own keeps the setting apart.
BATCHES = """
import resource
from empirical._configuration.cores import keep_freed_memory

def page_faults(batches):
    start = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(batches):
        tensors = [bytearray(2**20) for _ in range(16)]
        del tensors
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - start

print(page_faults(20))
keep_freed_memory()
page_faults(1)
print(page_faults(20))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has the setting")
def test_later_batches_do_not_fault_their_memory_in_again():
    output = subprocess.run([sys.executable, "-c", BATCHES], capture_output=True, text=True, check=True).stdout
    before, after = map(int, output.split())
    assert after < before / 20
