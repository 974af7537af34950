import os
import platform
import subprocess
import sys

import pytest

# Prints whether a frame's memory stays with the process when it is freed.
PROGRAM = """
from tracker_ros.allocator import reuse_freed_memory
reuse_freed_memory()
pages = lambda: int(open("/proc/self/statm").read().split()[0])
before = pages()
bytearray(50 << 20)
print(pages() - before > 500)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tunes glibc")
@pytest.mark.parametrize(("users", "kept"), [({}, True), ({"MALLOC_MMAP_THRESHOLD_": "65536"}, False)])
def test_freed_frames_are_kept_unless_the_user_says_otherwise(users, kept):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")} | users
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True) == f"{kept}\n"
