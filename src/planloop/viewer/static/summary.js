// The top of a run's page: whether it worked, how it ended and what it cost.

import { statusBadge, verdictBadge } from "viewer/badges.js";
import { h, notice } from "viewer/dom.js";
import { count, dollars, duration, moment, tokensOf } from "viewer/format.js";
import { longText } from "viewer/text.js";

export function runSummary({ heading: run, damage }) {
  const { usage } = run;
  const tile = (name, value, aside) =>
    h("div", h("dt", name), h("dd", value, aside && h("small", aside)));
  const tokens = tokensOf(usage);
  const split = `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`;
  const said = (name, text) =>
    text &&
    h("div.said", h("h2", name), h("div", { tabindex: 0, "data-key": name }, longText(text)));
  const about = [moment(run.started), `model ${run.model}`, `strategy ${run.strategy}`];
  return [
    h("h1", run.task.slice(0, 1000)),
    h(
      "p.about",
      about.map((part) => h("span", part)),
    ),
    damage && notice("error", damage, " These are the steps before that line."),
    h(
      "div.card",
      h(
        "dl.tiles",
        tile("Verdict", verdictBadge(run)),
        tile("Status", statusBadge(run)),
        tile("Cost", dollars(usage.usd), usage.usd == null && "not known"),
        tile("Tokens", count(tokens), tokens == null ? "not reported" : split),
        tile("Model calls", count(usage.llm_calls)),
        tile("Tool calls", count(usage.tool_calls)),
        tile("Time", duration(usage.seconds)),
      ),
      said("Answer", run.answer),
      said("Reason", run.reason),
      said("Check", run.verdict_reason),
    ),
  ];
}
