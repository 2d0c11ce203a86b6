from pynguin import configuration
from pynguin.instrumentation.machinery import build_transformer
from pynguin.instrumentation.tracer import SubjectProperties
from pynguin.instrumentation.version import BranchCoverageInstrumentation

from covsearch.integrations.pynguin import probes

SOURCE = """
def is_open(doors, name):
    door = doors[name]
    if door.locked:
        return False
    return True
"""


class Door:
    locked = False


def test_a_probe_after_a_subscript_reads_its_own_condition(monkeypatch, tmp_path):
    for name in probes._JUMP_VISITORS:  # so that they are put back
        if visit := getattr(BranchCoverageInstrumentation, name, None):
            monkeypatch.setattr(BranchCoverageInstrumentation, name, visit)
    probes.place_at_jumps()
    (path := tmp_path / "doors.py").write_text(SOURCE)
    subject, names = SubjectProperties(), {}
    metrics = {configuration.CoverageMetric.BRANCH}
    transformer = build_transformer(subject, metrics, configuration.ToCoverConfiguration(), None)
    with subject.instrumentation_tracer as tracer:
        exec(transformer.instrument_code(compile(SOURCE, str(path), "exec")), names)
        assert names["is_open"]({"front": Door()}, "front")
        trace = tracer.get_trace()
    (locked,) = (n for n, each in subject.existing_predicates.items() if each.line_no == 4)
    assert (trace.true_distances[locked], trace.false_distances[locked]) == (1, 0)
