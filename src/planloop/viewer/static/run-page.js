// One run: its summary, programs or plans, chart and timeline, kept up to date while it goes on.

import { TokenChart } from "viewer/chart.js";
import { stepDetail } from "viewer/detail.js";
import { card, fill, h, notice, refill } from "viewer/dom.js";
import { PlanGraph } from "viewer/graph.js";
import { ProgramPanel } from "viewer/program.js";
import { go, link, remember, setTrail } from "viewer/routes.js";
import { poll, saved } from "viewer/source.js";
import { isProblem } from "viewer/step.js";
import { runSummary } from "viewer/summary.js";
import { Timeline } from "viewer/timeline.js";
import { Trace } from "viewer/trace.js";

/** Fills `root`, and returns the page's keyboard shortcuts. */
export function runPage(root, name, query, signal) {
  const trace = new Trace(name);
  const [problem, summary] = [h("div"), h("div.summary")];
  const detail = card("detail", "Step");
  let shown = null;

  const timeline = new Timeline(trace, (step) => {
    if (step !== shown) refill(detail, stepDetail(trace, step, () => timeline.unfold(step)));
    if (step.id !== shown?.id) remember({ step: (step.members?.[0] ?? step).id });
    shown = step;
    programs.follow(step);
    graph.follow(step);
    chart.follow(step);
  });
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
    refill(summary, runSummary(trace));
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

function firstToShow({ steps, step, heading }, query) {
  const asked = query.has("step") && step(Number(query.get("step")));
  const going = heading.status === "unfinished" && steps.at(-1);
  return asked || going || steps.find((one) => one.kind === "model") || steps[0];
}
