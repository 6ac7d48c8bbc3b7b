"""The one-minute form of scripts/soak, and its judgement."""

from tools.soak.judge import Sample, growth
from tools.soak.run import soak


def test_a_minute(subject, seed, tmp_path):
    outcome = soak(subject, tmp_path, seconds=60, seed=seed)
    print(outcome)
    assert outcome.complaints == []


def test_a_leak_would_show():
    level = [Sample(20 << 20, 30 + n % 7, 100 << 20) for n in range(40)]
    assert growth(level) == []
    for field, step in ("memory", 2 << 20), ("descriptors", 3), ("disk", 30 << 20):
        leaking = [it._replace(**{field: n * step}) for n, it in enumerate(level)]
        assert [complaint.split()[0] for complaint in growth(leaking)] == [field]
