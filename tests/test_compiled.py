import subprocess
import sys

CALLER = """
from stream_ids.compiled import kernel
from stream_ids.middle import (
    VALUE,
)

@kernel
def answer():
    return VALUE
"""
RUN = """
import stream_ids
stream_ids.__path__.append(".")
from stream_ids.caller import answer
print(answer(), answer.stats.cache_hits.total())
"""


def test_a_kernel_is_cached_until_a_file_that_it_imports_changes(tmp_path):
    def run(value):
        (tmp_path / "deepest.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "middle.py").write_text("from stream_ids import deepest\nVALUE = deepest.VALUE")
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
