// Two runs side by side: their figures, their charts on one scale, and their steps paired.

import { statusBadge, stepInBrief, verdictBadge } from "viewer/badges.js";
import { TokenChart, tallest } from "viewer/chart.js";
import { stepDetail } from "viewer/detail.js";
import { card, fill, h, notice, refill } from "viewer/dom.js";
import { count, dollars, duration, tokensOf } from "viewer/format.js";
import { Listbox } from "viewer/listbox.js";
import { go, link, setTrail } from "viewer/routes.js";
import { Trace, poll } from "viewer/source.js";

const MAX_CELLS = 25_000_000;

/** Steps that differ are still paired if they are calls of one tool, or serve one purpose. */
const likeness = ({ kind, title, facts }) => [kind, title.split("(")[0], facts.tool].join();

/** Rows of `[left, right]`, where a step that the other run lacks has null beside it. */
function align(left, right) {
  if (left.length * right.length > MAX_CELLS) {
    const length = Math.max(left.length, right.length);
    return Array.from({ length }, (_, at) => [left[at] ?? null, right[at] ?? null]).flatMap(
      ([a, b]) => (a && b && likeness(a) !== likeness(b) ? [[a, null], [null, b]] : [[a, b]]),
    );
  }
  const numbering = (of) => {
    const numbers = new Map();
    const number = (step) => numbers.get(of(step)) ?? numbers.set(of(step), numbers.size).get(of(step));
    return [left.map(number), right.map(number)];
  };
  const [[a, b], [likeA, likeB]] = [numbering(({ key }) => key), numbering(likeness)];
  const worth = (i, j) => (a[i] === b[j] ? 3 : Number(likeA[i] === likeB[j]));
  const width = b.length + 1;
  const best = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      best[at] = Math.max(best[at + width + 1] + worth(i, j), best[at + width], best[at + 1]);
    }
  }
  const rows = [];
  let [i, j] = [0, 0];
  while (i < a.length || j < b.length) {
    const at = i * width + j;
    const both = i < a.length && j < b.length;
    if (both && worth(i, j) && best[at] === best[at + width + 1] + worth(i, j))
      rows.push([left[i++], right[j++]]);
    else if (both ? best[at + width] >= best[at + 1] : i < a.length) rows.push([left[i++], null]);
    else rows.push([null, right[j++]]);
  }
  return rows;
}

const SIDES = ["A", "B"];
const FIGURES = [
  ["Cost", (usage) => usage.usd, dollars],
  ["Tokens", tokensOf, count],
  ["Model calls", (usage) => usage.llm_calls, count],
  ["Tool calls", (usage) => usage.tool_calls, count],
  ["Time", (usage) => usage.seconds, duration],
];

export function comparePage(root, names, signal) {
  const traces = names.map((name) => new Trace(name));
  const [problem, figures, total] = [h("div"), h("div.card.figures"), h("span.aside")];
  const details = SIDES.map((side) => card("detail", `Step of ${side}`));
  const shown = [];

  const chosen = ({ steps }) =>
    steps.forEach((step, side) => {
      const absent = h("p.empty", `Run ${SIDES[side]} has no such step.`);
      if (step !== shown[side])
        refill(details[side], step ? stepDetail(traces[side], step) : absent);
      charts[side].follow((shown[side] = step));
    });
  const list = new Listbox({ label: "Paired steps", draw: pairRow, chosen });
  const charts = traces.map((trace, side) => {
    const pick = (id) => list.select(list.items.find(({ steps }) => steps[side]?.id === id).id);
    return new TokenChart(trace, pick, `Tokens per call in ${SIDES[side]}`);
  });

  function show(answers) {
    const changed = traces.map((trace, side) => trace.take(answers[side])).includes(true);
    fill(
      problem,
      traces.map(({ damage }) => damage && notice("error", damage)),
    );
    if (!changed) return;
    if (!figures.isConnected) {
      const next = h("button", { onclick: keys.n }, "Next difference");
      const pairs = card(
        "pairs",
        "Steps",
        h("header", h("h2", "Steps"), total, next),
        list.element,
      );
      const halves = (parts) => h("div.halves", parts);
      const overview = halves(charts.map((chart) => chart.element));
      fill(root, problem, h("h1", "Two runs"), figures, overview, pairs, halves(details));
    }
    refill(figures, table(traces));
    for (const chart of charts) chart.draw(Math.max(...traces.map(tallest)));
    const rows = align(...traces.map((trace) => trace.steps)).map(pair);
    fill(total, `${count(rows.filter((row) => !row.same).length)} of ${count(rows.length)} differ`);
    list.show(rows);
    if (list.index < 0) list.select(rows[0].id);
    else chosen(rows[list.index]);
  }

  const keys = {
    j: () => list.move(1),
    k: () => list.move(-1),
    n: () => list.seek((row) => !row.same),
    u: () => go([]),
  };
  const ask = () => Promise.all(traces.map((trace) => trace.ask(signal)));
  setTrail("Two runs");
  fill(root, problem);
  poll(signal, ask, show, (reason) => fill(problem, notice("error", reason)));
  return keys;
}

function pair(steps) {
  const [left, right] = steps;
  const same = Boolean(left && right && left.key === right.key && left.result === right.result);
  return { id: `${left?.id} ${right?.id}`, steps, same };
}

function pairRow({ steps, same }) {
  const [left, right] = steps.map((step) =>
    h("span.side", { "data-same": String(same) }, step && stepInBrief(step)),
  );
  const sign = h(
    "span.relation",
    { role: "img", "aria-label": same ? "same as" : "differs from" },
    same ? "=" : "≠",
  );
  return [left, sign, right];
}

function table(traces) {
  const runs = traces.map((trace) => trace.heading);
  const row = (name, cells) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", cell)),
    );
  const text = (name, of) =>
    row(
      name,
      runs.map((run) => h("span.clamped", (of(run) ?? "–").slice(0, 1000))),
    );
  const figure = ([name, of, format]) => {
    const [a, b] = runs.map((run) => of(run.usage));
    return row(name, [format(a), [format(b), change(a, b)]]);
  };
  const head = traces.map(({ name, heading }, side) => {
    const anchor = h("a", { href: link(["run", name]), "data-key": SIDES[side] }, heading.id);
    return h("th", { scope: "col" }, h("span.label", SIDES[side]), anchor);
  });
  return h(
    "table",
    h("thead", h("tr", h("td"), head)),
    h(
      "tbody",
      row("Verdict", runs.map(verdictBadge)),
      row("Status", runs.map(statusBadge)),
      FIGURES.map(figure),
      text("Set-up", (run) => `${run.model} · ${run.strategy}`),
      text("Task", (run) => run.task),
      text("Answer", (run) => run.answer ?? run.reason),
    ),
  );
}

function change(a, b) {
  const percent = a && b != null ? Math.round((100 * (b - a)) / a) : 0;
  const words = `${percent > 0 ? "+" : "−"}${count(Math.abs(percent))}%`;
  return percent !== 0 && h("span.tag", { "data-state": percent > 0 ? "warning" : "ok" }, words);
}
