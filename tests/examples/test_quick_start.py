import re
import runpy

from tests.examples.loading import EXAMPLES


def test_quick_start_outperforms_l1(capsys):
    runpy.run_path(str(EXAMPLES / "quick_start.py"))
    baseline_score, score = map(float, re.findall(r"test MAAPE (\S+)", capsys.readouterr().out))
    assert score < baseline_score
