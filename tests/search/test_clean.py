"""A goal is finished only by a clean case. Others are clues, and a last resort."""

from snippet import expect

LOCKER = """
    class Locker:
        def __init__(self):
            self._state = "open"
            self.items = []

        def close(self, code):
            self._state = "shut" if code == 4711 else "jammed"

        def put(self, item):
            self.items.append(item)

        def describe(self):
            if self._state == "shut" and len(self.items) > 1:
                return "full and shut"
            return "other"
"""


def test_state_is_reached_through_public_calls():
    expect(
        LOCKER,
        covered=True,
        has=[".close(4711)", ".put("],
        lacks=["._state = ", ".items = "],
        within=4000,
    )


def test_a_private_helper_is_reached_through_its_caller():
    source = """
        def _band(weight):
            if weight * 3 == 1203:
                return "heavy"
            return "light"

        def label(weight: int):
            return _band(weight + 1).upper()
    """
    expect(source, covered=True, has=["label(400)"], lacks=["_band("], within=3000)


def test_a_real_object_is_built_in_place_of_a_mock_of_it():
    source = """
        class Order:
            def __init__(self, total: int, country: str):
                self.total, self.country = total, country

        def duty(order: Order) -> int:
            if order.country == "CH" and order.total > 300:
                return 8
            return 0
    """
    expect(source, covered=True, lacks=["Mock", "SimpleNamespace"], within=3000)


def test_what_no_public_call_reaches_is_still_covered():
    source = """
        def _unused(count):
            return "many" if count > 3 else "few"

        def greet(name: str):
            return f"Hello, {name}"
    """
    expect(source, covered=True, has=["_unused("], within=3000)


def test_a_private_function_is_tested_under_its_public_alias():
    source = """
        def _sign_in_python(n: int):
            return 1 if n > 0 else -1

        sign = _sign_in_python
    """
    expect(source, covered=True, has=["sign("], lacks=["_sign_in_python("])


def test_what_a_caller_passes_is_tried_with_an_argument_that_it_leaves_out():
    source = """
        def total(order, rounding="none"):
            if sorted(order) == ["net", "rate", "zone"] and sum(map(ord, order["zone"])) == 555:
                if rounding == "up":
                    return "rounded"
                return "exact"

        def sample():
            return total({"zone": "htron"[::-1], "net": 5, "rate": 2})
    """
    expect(source, covered=True, has=['rounding="up"'], without=["harvest"], within=3000)


def test_what_lies_behind_a_check_of_a_type_is_tested_with_another_type():
    source = """
        class Range:
            def __init__(self, low: int, high: int):
                self.low, self.high = low, high

            def __contains__(self, item):
                if isinstance(item, Range):
                    return self.low <= item.low and item.high <= self.high
                if item < self.low:
                    return False
                if item > self.high:
                    return False
                return True
    """
    expect(source, covered=True, within=3000)


def test_a_class_that_the_module_never_imports_is_found_beside_it():
    task = """
        class Task:
            def __init__(self, title: str, days: int, done: bool = False):
                self._title, self._days, self._done = title, days, done

            def heading(self):
                return self._title

            def days_left(self):
                return self._days

            def is_done(self):
                return self._done
    """
    source = """
        def reminder(task):
            if task.is_done() or task.days_left() > 7:
                return None
            return "Soon: " + task.heading()
    """
    files = {"plan/__init__.py": "", "plan/tasks.py": task}
    expect(source, module="plan.reminders", files=files, has=["Task("], lacks=["SimpleNamespace"])


def test_an_object_is_compared_with_an_equal_and_not_with_itself():
    source = """
        class Tag:
            def __init__(self, text: str):
                self.text = text

            def __eq__(self, other):
                return self.text == other.text
    """
    start = "def test():\n    tag = Tag('new')\n    same = tag == tag"
    expect(source, start=start, has=["is True"], lacks=["tag == tag"])
