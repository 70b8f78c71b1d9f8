"""Remove artifacts from 3D head MRI, and compare the networks that do it."""

import os

__version__ = "0.4.0"

# A thread that spins while it waits for another takes that one's core on a busy machine. The
# libraries read these as they load. docs/performance.md has the measurement.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # Turns of a loop: some microseconds.
    os.environ.setdefault("KMP_BLOCKTIME", "0")  # The same for Intel's and LLVM's OpenMP.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # 2¹² cycles.
# Paging tensors in by 4 kB is a tenth of a repair's time. Torch warns where Linux lacks huge pages.
if os.access("/sys/kernel/mm/transparent_hugepage", os.F_OK):
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
