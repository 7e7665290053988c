// A run, or a step, in brief. Each state has a sign and a word, as well as a colour.

import { h, icon } from "viewer/dom.js";

const VERDICTS = new Map([
  ["pass", ["ok", "Passed"]],
  ["fail", ["error", "Failed"]],
  ["errored", ["error", "Check errored"]],
  ["unchecked", ["plain", "Not checked"]],
]);
const STATUSES = new Map([
  ["finished", ["ok", "Finished"]],
  ["infeasible", ["warning", "Infeasible"]],
  ["budget", ["warning", "Out of budget"]],
  ["stuck", ["warning", "Stuck"]],
  ["paused", ["paused", "Paused"]],
  ["cancelled", ["plain", "Cancelled"]],
  ["error", ["error", "Error"]],
  ["damaged", ["error", "Damaged"]],
  ["unfinished", ["running", "Unfinished"]],
]);

function badge(known, value) {
  const [state, word] = known.get(value) ?? ["plain", value];
  return h("span.badge", { "data-state": state }, h("span.sign", icon(state)), word);
}

export const verdictBadge = (run) => badge(VERDICTS, run.verdict);
export const statusBadge = (run) => badge(STATUSES, run.status);

const STATE_WORDS = {
  running: "no result yet",
  empty: "empty",
  error: "error",
  cut: "cut short",
  paused: "paused",
};

export const isProblem = (step) =>
  step.effect === "unknown" ||
  // A program's own row would only repeat the problem that ended it.
  (!step.code && ["warning", "error", "empty", "cut", "paused"].includes(step.state));

export function stepMark(step) {
  return h("span.mark", { "data-kind": step.kind, "data-state": step.state }, icon(step.kind));
}

export function stepTitle(step) {
  const isCall = ["model", "tool"].includes(step.kind);
  const word = isCall && (step.error_kind?.replaceAll("_", " ") ?? STATE_WORDS[step.state]);
  const toned = !isCall && !step.code && step.state !== "plain";
  const label = step.line ? `line ${step.line}` : step.label;
  return h(
    "span.title",
    { "data-kind": step.kind },
    label && h("span.label", label),
    h("span.name", step.kind === "model" ? `Model: ${step.title}` : step.title),
    step.tag && h("span.tag", { "data-state": toned && step.state }, step.tag),
    word && h("span.tag", { "data-state": step.state }, word.slice(0, 40)),
    step.effect === "unknown" && h("span.tag", { "data-state": "warning" }, "effect unknown"),
    step.images.length > 0 && h("span.tag", "image"),
  );
}

export function stepInBrief(step) {
  return h(
    "span.brief",
    { style: { "--depth": Math.min(step.depth, 6) } },
    stepMark(step),
    h("span.lines", stepTitle(step), h("span.preview", step.preview)),
  );
}
