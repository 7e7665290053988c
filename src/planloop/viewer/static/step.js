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
  ["warning", "error", "empty", "cut", "paused"].includes(step.state);

export function stepMark(step) {
  return h("span.mark", { "data-kind": step.kind, "data-state": step.state }, icon(step.kind));
}

export function stepTitle(step) {
  const isCall = ["model", "tool"].includes(step.kind);
  const word = isCall && STATE_WORDS[step.state];
  return h(
    "span.title",
    { "data-kind": step.kind },
    step.label && h("span.label", step.label),
    h("span.name", step.kind === "model" ? `Model: ${step.title}` : step.title),
    step.tag &&
      h("span.tag", { "data-state": !isCall && step.state !== "plain" && step.state }, step.tag),
    word && h("span.tag", { "data-state": step.state }, word),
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
