// Where runs come from: the server, or the page itself if it is a saved one.

import { fill } from "viewer/dom.js";

const POLL_MS = 1000;
const offline = document.getElementById("offline");

export const saved = JSON.parse(document.getElementById("saved").textContent);

/** The server's own account of why it has no answer. */
export class Refusal extends Error {}

async function get(path, query, signal) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal });
  if (response.status === 404) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new TypeError(response.statusText);
  return response.json();
}

const pathOf = (name) => `runs/${encodeURIComponent(name)}`;

export const listRuns = (query, signal) => get("runs", query, signal);

export function readRun(name, after, signal) {
  return saved ? saved.run : get(pathOf(name), { after }, signal);
}

export function imageAddress(name, id) {
  return saved ? saved.images[id] : `${pathOf(name)}/images/${encodeURIComponent(id)}`;
}

/** Call `ask` now, and again while the tab is seen, until `signal` aborts. */
export async function poll(signal, ask, show, refused) {
  let first = true;
  while (!signal.aborted) {
    const started = performance.now();
    if (first || !document.hidden) await once(signal, ask, show, refused);
    if (saved) return;
    first = false;
    const pause = Math.max(POLL_MS, 10 * (performance.now() - started)); // go easy on a large store
    await new Promise((resolve) => setTimeout(resolve, Math.min(pause, 3 * POLL_MS)));
  }
}

async function once(signal, ask, show, refused) {
  let answer;
  try {
    answer = await ask();
  } catch (error) {
    if (signal.aborted) return;
    offline.hidden = error instanceof Refusal;
    if (offline.hidden) refused(error.message);
    else
      fill(offline, "The viewer has stopped. Run planloop view, and open the address it prints.");
    return;
  }
  offline.hidden = true;
  if (!signal.aborted) show(answer);
}
