"""Researches Python's own documentation with a real model, and prints the report.

    python benchmarks/research/real_model.py SHAPE [--model MODEL] [--docs FOLDER]

The folder is that of Debian's python3.11-doc unless you name another. In `hybrid` one section
asks for something that the documentation does not say, and should come out empty.
"""

import argparse

from planloop.jobs import research

TOPIC = "What's new in Python 3.11"
ANSWERABLE = ["How much faster than 3.10", "Parsing TOML"]
UNANSWERABLE = "Price of a support contract"
SECTIONS = {"pipeline": ANSWERABLE, "react": ANSWERABLE[:1], "hybrid": [*ANSWERABLE, UNANSWERABLE]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SECTIONS)
    parser.add_argument("--model", default="local")
    parser.add_argument("--docs", default="/usr/share/doc/python3.11/html/whatsnew")
    parser.add_argument("--store", help="a folder for the trace")
    given = parser.parse_args()
    report = research(
        TOPIC,
        model=given.model,
        docs=given.docs,
        sections=SECTIONS[given.shape],
        shape=given.shape,
        max_searches=2,
        store=given.store,
    )
    print(report.markdown)
    states = ", ".join(section.state for section in report.sections)
    print(f"\n{report.verdict}: {states}; {report.run.usage.seconds:.0f} s")


if __name__ == "__main__":
    main()
