"""Measures the sentence check of `research` on claims that people labelled.

    python benchmarks/research/claims.py FEVER_SYMMETRIC CLIMATE_FEVER MODEL

The first two are clones of github.com/TalSchuster/FeverSymmetric (Schuster et al., 2019) and
github.com/tdiggelm/climate-fever-dataset (Diggelmann et al., 2020). MODEL is a model's name, or
`nli:NAME` for an entailment model on Hugging Face, which needs torch and transformers.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

from planloop import Agent
from planloop.jobs.research.entailment import Claim, judge_claims
from planloop.jobs.research.evidence import Passage


def lines_of(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def pairs(fever, climate):
    """120 supported, 80 contradicted, and 40 of which the passage says too little."""
    draw, found = random.Random(0), []
    rows = lines_of(fever / "symmetric_v0.2/fever_symmetric_test.jsonl")
    # The set has each claim and passage twice, and one would give the other away.
    draw.shuffle(rows)
    wanted, seen = Counter(SUPPORTS=120, REFUTES=80), set()
    for row in rows:
        if wanted[row["label"]] and not seen & {row["claim"], row["evidence"]}:
            wanted[row["label"]] -= 1
            seen |= {row["claim"], row["evidence"]}
            text = row["evidence"].replace("-LRB-", "(").replace("-RRB-", ")")
            found.append((row["label"], row["claim"], text))
    unsaid = {
        row["claim"]: ("NOT_ENOUGH_INFO", row["claim"], one["evidence"])
        for row in lines_of(climate / "dataset/climate-fever.jsonl")
        for one in row["evidences"]
        if [vote for vote in one["votes"] if vote][:9] == ["NOT_ENOUGH_INFO"] * 2
    }
    found += draw.sample(list(unsaid.values()), 40)
    draw.shuffle(found)
    return found


def by_model(model, cases):
    claims = [
        Claim(claim, (Passage(source="source", title="", text=text),)) for _, claim, text in cases
    ]
    judged = {}

    async def strategy(ctx, task):
        judged.update(await judge_claims(ctx, claims))
        return "judged"

    run = Agent(model, strategy=strategy, store=None).run("Check the claims")
    print(run.status, run.usage)
    return [judged[claim] != "unsupported" for claim in claims]


def by_entailment(name, cases):
    from transformers import pipeline

    classify = pipeline("text-classification", name)
    found = [classify({"text": text, "text_pair": claim}) for _, claim, text in cases]
    return [one["label"].lower() == "entailment" for one in found]


def main(fever, climate, model):
    cases = pairs(Path(fever), Path(climate))
    nli = model.startswith("nli:")
    passed = by_entailment(model[4:], cases) if nli else by_model(model, cases)
    for label, count in Counter(label for label, *_ in cases).items():
        passes = sum(ok for ok, case in zip(passed, cases, strict=True) if case[0] == label)
        print(f"{label}: {passes} of {count} pass")


if __name__ == "__main__":
    main(*sys.argv[1:])
