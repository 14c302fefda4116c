"""The benchmark holds its calls as strings, which no linter or type checker reads."""

import boostloss as bl
from benchmarks import evaluation as bench


def test_calls_run_on_generated_input(tmp_path):
    bench.write_input(tmp_path, 300)
    with_baseline = [call for call, _ in (bench.FRAME_CALLS | bench.ARRAY_CALLS).values()]
    for call in [*with_baseline, *bench.CALLS_WITHOUT_BASELINE.values()]:
        namespace = {"bl": bl}
        exec(bench.build_setup_code(call, tmp_path, "pandas", "shuffled"), namespace)
        assert eval(call.removesuffix(bench.DRAW_SUFFIX), namespace) is not None, call
