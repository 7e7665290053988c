// How a run's verdict and status look. Each has a sign and a word, as well as a colour.

import { h } from "viewer/dom.js";
import { icon } from "viewer/icons.js";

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
  ["unfinished", ["running", "Unfinished"]],
]);

function badge(known, value) {
  const [state, word] = known.get(value) ?? ["plain", value];
  return h("span.badge", { "data-state": state }, h("span.sign", icon(state)), word);
}

export const verdictBadge = (run) => badge(VERDICTS, run.verdict);
export const statusBadge = (run) => badge(STATUSES, run.status);
