"""A function may import what it needs only when it is called."""

SOURCE = """
    def size(n: int) -> str:
        import tables
        if n > tables.LARGE:
            return "large"
        if n < 0:
            return "negative"
        return "zero" if n == 0 else tables.SMALL
"""
# COUNT is memory that forks share. The search's forks fail once it has been imported too often.
TABLES = """
    import counter
    counter.COUNT[0] += 1
    assert counter.COUNT[0] <= 3
    sum(range(10_000_000))
    LARGE, SMALL = 100, "small"
"""


def test_a_slow_import_is_not_repeated_for_each_new_goal(project):
    project.write("counter.py", "import mmap\nCOUNT = mmap.mmap(-1, 1)")
    project.write("tables.py", TABLES)
    project.write("sizes.py", "    import counter" + SOURCE)
    assert project.generate("sizes", "--no-mutation", "--mocks", "never").module["coverage"] == 100


def test_a_late_import_may_read_what_a_test_may_not(project):
    reading = "os.path.exists('/etc/os-release')"
    tables = f"import os\n{reading}\nsum(range(10_000_000))\nLARGE, SMALL = 100, 'small'"
    project.write("tables.py", tables)
    system = f"\n    def system():\n        import os\n        return {reading}\n"
    project.write("sizes.py", SOURCE + system)
    outcome = project.generate("sizes", "--no-mutation", "--mocks", "never")
    assert "size(" in outcome.suite
    assert "system(" not in outcome.suite
