"""A worked example for a small model. Its project is made up."""

from planloop.core.briefing import Example, ExampleStep

EXAMPLES = (
    Example(
        task="The tests failed.\nassert minutes(2) == 120\nE assert 12 == 120\n\n"
        "clock.py:\ndef minutes(hours):\n    return hours * 6\n\nMake the tests pass.",
        steps=[
            ExampleStep(
                thought="minutes(2) gives 12, not 120. An hour has 60 minutes, not 6.",
                tool="edit_file",
                args={"path": "clock.py", "old": "return hours * 6", "new": "return hours * 60"},
                result="Edited clock.py at line 2.",
            ),
            ExampleStep(thought="I check it.", tool="run_tests", result="The tests passed."),
        ],
        answer="Fixed.",
    ),
)
