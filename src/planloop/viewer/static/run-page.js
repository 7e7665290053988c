// One run: its summary, timeline, program or plan, and the chosen step.

import { isProblem, statusBadge, stepInBrief, verdictBadge } from "viewer/badges.js";
import { TokenChart } from "viewer/chart.js";
import { stepDetail } from "viewer/detail.js";
import { card, fill, h, notice, refill } from "viewer/dom.js";
import { count, dollars, duration, moment, tokensOf } from "viewer/format.js";
import { PlanGraph } from "viewer/graph.js";
import { ProgramPanel } from "viewer/program.js";
import { go, link, remember, setTrail } from "viewer/routes.js";
import { Trace, poll, saved } from "viewer/source.js";
import { longText } from "viewer/text.js";
import { Timeline } from "viewer/timeline.js";

const ERRORS = ["error", "cut"];

/** Where a failed run most likely went wrong, and the words that say why this step is shown. */
function suspect({ steps }) {
  const before = steps.filter((step) => step.key !== "ending");
  const options = [
    ["A write that may have taken effect", (step) => step.effect === "unknown"],
    ["The last step that failed", (step) => isProblem(step) && ERRORS.includes(step.state)],
    ["The last write", (step) => step.kind === "tool" && step.tag === "writes"],
    ["The last problem", isProblem],
    ["The last call", (step) => ["tool", "model"].includes(step.kind)],
  ].map(([role, test]) => ({ role, step: before.findLast(test) }));
  return options.find(({ step }) => step);
}

function cause(trace, reveal) {
  const run = trace.heading;
  const byCheck = ["fail", "errored"].includes(run.verdict);
  const checked = byCheck && (run.verdict_reason ?? "The check did not pass, and gave no reason.");
  const { role, step } = suspect(trace) ?? {};
  return h(
    "section.notice.error.cause",
    { "aria-label": "Why it failed" },
    h("h2", "Why it failed"),
    h("div", { tabindex: 0 }, [checked, run.reason].filter(Boolean).map((text) => longText(text))),
    step && [
      h("span.aside", role),
      h("button", { "data-key": "cause", onclick: () => reveal(step.id) }, stepInBrief(step)),
    ],
  );
}

function runSummary(trace, reveal) {
  const { heading: run, damage } = trace;
  const failed = run.group === "failed";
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
    failed && cause(trace, reveal),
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
      !failed && [said("Reason", run.reason), said("Check", run.verdict_reason)],
    ),
  ];
}

/** Fills `root`, and returns the page's keyboard shortcuts. */
export function runPage(root, name, query, signal) {
  const trace = new Trace(name);
  const [problem, summary] = [h("div"), h("div.summary")];
  const detail = card("detail", "Step");
  let shown = null;

  function chosen(step) {
    if (step !== shown) refill(detail, stepDetail(trace, step, () => timeline.unfold(step)));
    if (step.id !== shown?.id) remember({ step: (step.members?.[0] ?? step).id });
    shown = step;
    programs.follow(step);
    graph.follow(step);
    chart.follow(step);
  }
  const timeline = new Timeline(trace, chosen, () => detail.scrollIntoView({ block: "nearest" }));
  const { list } = timeline;
  const programs = new ProgramPanel(
    trace,
    ({ id }) => timeline.reveal(id),
    (program, line) => timeline.showLine(program, line),
  );
  const graph = new PlanGraph(trace, (id) => timeline.reveal(id));
  const chart = new TokenChart(trace, (id) => timeline.reveal(id));

  function open() {
    const compare = h("a.button", { href: link([], { pick: name }) }, "Compare…");
    setTrail(trace.heading.id, trace.heading.task);
    fill(
      root,
      problem,
      h("div.top", summary, !saved && compare),
      h("div.overview", programs.element, graph.element, chart.element),
      h("div.split", timeline.element, detail),
    );
  }

  function show(changes) {
    fill(problem);
    const atEnd = shown && shown === trace.steps.at(-1);
    if (!trace.take(changes)) return;
    if (!shown) open();
    refill(summary, runSummary(trace, (id) => timeline.reveal(id)));
    programs.draw();
    graph.draw();
    chart.draw();
    timeline.draw();
    if (!shown) timeline.select(firstToShow(trace, query).id);
    else if (atEnd) timeline.select(trace.steps.at(-1).id);
    else if (trace.step(shown.id) !== shown) list.select(shown.id);
  }

  const refused = (reason) => fill(problem, notice("error", reason));
  setTrail(name);
  fill(root, problem);
  poll(signal, () => trace.ask(signal), show, refused);
  return {
    j: () => list.move(1),
    k: () => list.move(-1),
    n: () => list.seek(isProblem),
    "/": () => timeline.search.focus(),
    u: () => saved || go([]),
  };
}

function firstToShow(trace, query) {
  const { steps, step, heading } = trace;
  const failing = heading.group === "failed" && suspect(trace)?.step;
  const asked = query.has("step") && step(Number(query.get("step")));
  const going = heading.status === "unfinished" && steps.at(-1);
  return asked || going || failing || steps.find((one) => one.kind === "model") || steps[0];
}
