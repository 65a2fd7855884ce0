"""Commands that really run. `python -m benchmarks.sequences` runs many more."""

from benchmarks.sequences.running import outcomes

# An edited copy was taken for the original code, and a debug script for the work.
ONCE_WRONG = (407133, 402363)


def test_no_false_pass_and_no_false_alarm(tmp_path):
    results = list(outcomes([*range(120), *ONCE_WRONG], tmp_path))
    wrong = [str(each) for each in results if each.fault(each.hashed) or each.fault(each.inferred)]
    assert not wrong, "\n\n".join(wrong)
    assert sum(each.inferred.verdict == "unknown" for each in results) <= len(results) / 4
    assert {each.inferred.verdict for each in results} >= {"supported", "stale", "contradicted", "unsupported"}
