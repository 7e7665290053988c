// A step in brief, as the timeline and the comparison show it.

import { h } from "viewer/dom.js";
import { icon } from "viewer/icons.js";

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
