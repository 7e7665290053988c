import json

import pytest

from planloop.jobs import research
from planloop.jobs.research.entailment import MOST_AT_ONCE
from tests.support import Script

POLICY = (
    "Opened software is not refundable. Returns take 30 days, and refunds take 5 days. "
    "Cash refunds are not available for gift cards."
)


def reporting(text, *verdicts):
    def search_policy(query: str):
        return POLICY

    model = Script('{"Rules": "policy"}', f"## Rules\n{text}", *verdicts)
    options = {"sections": ["Rules"], "shape": "pipeline"}
    return research("Refunds", model=model, tools=[search_policy], **options), model


@pytest.mark.parametrize(
    "sentence",
    [
        "Opened software is refundable",
        "Returns take 5 days, and refunds take 30 days",
        "Available for gift cards",
    ],
)
def test_a_sentence_that_does_not_follow_fails_the_report(sentence):
    report, model = reporting(f"{sentence} [E1].", '{"1": "unsupported"}')
    assert (report.verdict, [p.kind for p in report.problems]) == ("fail", ["claim"])
    assert sentence in report.run.verdict_reason
    assert POLICY in model.last()
    assert sentence in model.last()


def test_a_quotation_cannot_drop_a_negation_behind_an_ellipsis():
    report, _ = reporting('"Opened software is … refundable" [E1].', '{"1": "unsupported"}')
    assert report.verdict == "fail"


def test_a_whole_sentence_of_the_source_is_kept_and_costs_no_call():
    report, model = reporting("Cash refunds are not available for gift cards [E1].")
    assert (report.verdict, len(model.prompts)) == ("pass", 2)
    assert "not available for gift cards [1]" in report.markdown


def test_a_sentence_with_no_citation_of_its_own_is_judged_too():
    text = "Opened software is not refundable [E1]. Everything else is."
    assert reporting(text, '{"1": "unsupported"}')[0].verdict == "fail"


def test_sentences_that_could_not_be_judged_are_no_pass():
    report, _ = reporting("Software stays sold [E1].", *["It looks fine."] * 5)
    assert report.verdict == "errored"
    assert "could not be checked" in report.run.verdict_reason


def test_many_sentences_are_judged_in_batches():
    names = [a + b for a in "bcdfghjk" for b in "aeiouyqz"][: MOST_AT_ONCE + 1]
    every = json.dumps(dict.fromkeys(range(1, MOST_AT_ONCE + 1), "supported"))
    report, model = reporting(" ".join(f"Rule {name}x holds [E1]." for name in names), every, every)
    assert (report.verdict, len(model.prompts)) == ("pass", 4)
