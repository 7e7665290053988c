"""Parses YAML no further than its nodes, which know their lines and build no object."""

import yaml


def compose(text: str, name: str) -> yaml.Node | None:
    """Raises ValueError, naming the line."""
    try:
        node: yaml.Node | None = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f" ({error.context} from line {start})" if start != line else ""
        raise ValueError(f"{name}, line {line}: not YAML: {error.problem}{within}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(f"{name}, line {line}: not YAML: it has a control character.") from None
    except (RecursionError, ValueError, OverflowError):
        raise ValueError(f"{name} is not YAML that can be read: check its nesting.") from None
    return node
