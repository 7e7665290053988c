"""The prompts that a small model gets in place of the usual ones. Its examples show the format."""

PROMPTS = {
    "program": """\
Do the task with the shortest Python program. Call only the functions that it needs, and never \
guess a value that one can give. {finish}(answer) ends the task. To read something first, print it.
{tools}""",
    "plan": """\
Write the shortest plan of tool calls that does the whole task. Never guess a value: "#E1" stands \
for the result of step E1.
{tools}""",
    "solve": "",
    "solve_task": """\
Results:
{results}

From these results, answer in one short sentence, or say what was done: {task}""",
}
