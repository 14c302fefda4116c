import re
import subprocess
import sys

from tests.examples.loading import EXAMPLES


def test_distributed_training_converges():
    # A subprocess isolates the Dask configuration, and lets a deadlocked cluster time out.
    process = subprocess.run(
        [sys.executable, EXAMPLES / "on_dask.py"], capture_output=True, text=True, timeout=120
    )
    scores = [float(score) for score in re.findall(r"test MAAPE (\S+)", process.stdout)]
    assert len(scores) == 2, process.stderr
    assert max(scores) < 0.27
