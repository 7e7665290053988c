// Folds a program's loops, so that the one call that went differently stands out.

import { count } from "viewer/format.js";

const LONG = 8;
const KEPT = 3;

const groupOf = ({ program, line, kind, loop, state, effect, error_kind }) =>
  loop && program != null ? [program, line, kind, loop, state, effect, error_kind].join() : null;

/** Of many like steps from one line, keep the first few and put one row in place of the rest.
 *
 * `open` holds the ids of steps that must stay in sight.
 */
export function foldLoops(steps, open) {
  const folds = new Map();
  for (const [group, members] of Map.groupBy(steps, groupOf)) {
    if (group === null || members.length <= LONG) continue;
    const rest = members.slice(KEPT).filter(({ id }) => !open.has(id));
    const fold = foldOf(group, rest);
    for (const { id } of rest) folds.set(id, fold);
  }
  const hidden = new Set();
  return steps.flatMap((step) => {
    const fold = folds.get(step.id);
    if (!fold && !hidden.has(step.parent)) return [step];
    const first = fold?.members[0] === step && !hidden.has(step.parent);
    hidden.add(step.id);
    return first ? [fold] : [];
  });
}

function foldOf(group, members) {
  const [first] = members;
  const what = {
    tool: `calls of ${first.loop}`,
    person: `approvals of ${first.loop}`,
    sample: first.loop === "sleep" ? "sleeps" : `${first.loop} readings`,
  };
  const timed = members.filter(({ seconds }) => seconds != null);
  return {
    ...first,
    id: `more ${group}`,
    title: `${count(members.length)} more ${what[first.kind]}`,
    preview: `The last: ${members.at(-1)[first.kind === "tool" ? "title" : "preview"]}`,
    seconds: timed.length ? timed.reduce((sum, { seconds }) => sum + seconds, 0) : null,
    members,
    facts: {},
    texts: {},
    images: [],
    click: null,
  };
}
