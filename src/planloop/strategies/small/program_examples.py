"""The programs that every small model is shown. Their functions are made up."""

from planloop.core.messages import Message


def asking(functions: str, task: str) -> str:
    return f"Functions:\n{functions}\n\nTask: {task}"


def with_task(output: str, task: str) -> str:
    """By the end of a long output, a small model has lost sight of its task."""
    return f"{output}\n\nTask: {task}"


_BORN = "When was the painter of The Blue Barn born?"
_TURNS = (
    (
        asking(
            "source(river: str) -> str # Where a river rises.\n"
            "length(river: str) -> int # A river's length in km.\n"
            "river_of(town: str) -> str # The river that flows through a town.",
            "How long is the river that flows through Vienna?",
        ),
        'the_river = river_of("Vienna")\nfinish(length(the_river))',
    ),
    (
        asking(
            "peak(name: str) -> {height: int, country: str} # Facts about a mountain.\n"
            "capital(country: str) -> str # A country's capital.",
            "How much higher is Everest than Denali?",
        ),
        'finish(peak("Everest")["height"] - peak("Denali")["height"])',
    ),
    (
        asking(
            "ship_of(sailor: str) -> str # The ship that a sailor serves on.\n"
            "port_of(ship: str) -> str # A ship's home port.\n"
            "depth(port: str) -> int # A port's depth in metres.",
            "How deep is the port of Kiel?",
        ),
        'finish(depth("Kiel"))',
    ),
    (
        asking(
            "wind(pier: str) -> int # The wind on a pier.\n"
            "[write] close(pier: str) # Close a pier.",
            "Close pier B if its wind is over 30.",
        ),
        'if wind("B") > 30:\n    close("B")\n    finish("Pier B is closed.")\n'
        'else:\n    finish("Pier B was left open.")',
    ),
    (
        asking(
            "boats(pier: str) -> list[str] # The boats at a pier.\n"
            "[write] wash(boat: str) # Wash a boat.",
            "Wash the boats at pier A.",
        ),
        'the_washed = []\nfor the_boat in boats("A"):\n    wash(the_boat)\n'
        '    the_washed.append(the_boat)\nfinish(f"Washed: {the_washed}")',
    ),
    (
        asking(
            "find(words: str) -> list[{text: str}] # Find articles.",
            _BORN,
        ),
        'print(find("The Blue Barn painter"))',
    ),
    (
        with_task(
            "Output:\n[{'text': 'The Blue Barn is by Ida Marsh.'}, {'text': 'Reed, born 1902.'}]",
            _BORN,
        ),
        "# The output says: The Blue Barn is by Ida Marsh.\n"
        "# Still to find: when Ida Marsh was born.\n"
        'print(find("Ida Marsh"))',
    ),
    (
        with_task("Output:\n[{'text': 'Ida Marsh (born 1871) was a painter.'}]", _BORN),
        '# The output says: Ida Marsh was born in 1871.\n# Still to find: nothing.\nfinish("1871")',
    ),
)


def shown_programs(finish: str) -> list[Message]:
    """`finish` is that function's name, which gives way to a tool's."""
    turns = []
    for asked, source in _TURNS:
        program = source.replace("finish(", f"{finish}(")
        turns += [Message("user", asked), Message("assistant", f"```python\n{program}\n```")]
    return turns
