"""The Ring, implemented a second time: the runs of a case execute in SIMD lanes.

It shares the schema and its constants with the reference, and nothing else.
"""

from pathlib import Path

from magicka_runtime.vm.simd.runtime import LaneRuntime

__all__ = ["optimized"]

optimized = LaneRuntime(f"{__name__}.physics", Path(__file__).parent)
