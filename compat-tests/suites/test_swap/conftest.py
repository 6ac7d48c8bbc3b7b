import pytest

full = pytest.mark.full


@pytest.fixture(params=["zookeeper-3.9", pytest.param("zookeeper-3.8", marks=full)])
def java(request, kind):
    """Each release that docs/migration.md names."""
    return kind(request.param)


@pytest.fixture(params=["subject-leads", "java-leads"])
def kinds(request, subject, java):
    """The leader's kind, and the other one."""
    return (subject, java) if request.param == "subject-leads" else (java, subject)
