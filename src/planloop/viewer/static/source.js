// Where runs come from, the server or the saved page, and one run's steps as they arrive.

import { fill } from "viewer/dom.js";

const POLL_MS = 1000;
const offline = document.getElementById("offline");

export const saved = JSON.parse(document.getElementById("saved").textContent);

/** The server's own account of why it has no answer. */
class Refusal extends Error {}

async function get(path, query, signal) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal });
  if (response.status === 404) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new TypeError(response.statusText);
  return response.json();
}

const pathOf = (name) => `runs/${encodeURIComponent(name)}`;

export const listRuns = (query, signal) => get("runs", query, signal);

function readRun(name, after, signal) {
  return saved ? saved.run : get(pathOf(name), { after }, signal);
}

function imageAddress(name, id) {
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

export class Trace {
  heading = null;
  damage = null;
  /** Every step, each followed by those inside it. */
  steps = [];
  #cursor = "";
  #byId = new Map();
  #messages = new Map();
  #blobs = new Map();

  constructor(name) {
    this.name = name;
  }

  ask(signal) {
    return readRun(this.name, this.#cursor, signal);
  }

  /** Take an answer to `ask`, and say whether anything has changed. */
  take(changes) {
    if (changes.cursor === this.#cursor && changes.damage === this.damage) return false;
    if (changes.whole) this.#byId.clear();
    this.#cursor = changes.cursor;
    this.damage = changes.damage;
    this.heading = changes.heading ?? this.heading;
    for (const step of changes.steps) this.#byId.set(step.id, step);
    for (const entry of Object.entries(changes.messages)) this.#messages.set(...entry);
    for (const entry of Object.entries(changes.blobs)) this.#blobs.set(...entry);
    this.steps = inTreeOrder(this.#byId);
    return true;
  }

  step = (id) => this.#byId.get(id);
  blob = (id) => this.#blobs.get(id);
  image = (id) => imageAddress(this.name, id);

  message(id) {
    const lost = {
      role: "missing",
      content: "The trace lacks this message.",
      calls: [],
      images: [],
    };
    return this.#messages.get(id) ?? lost;
  }

  /** The ids of every message that a model call was sent. */
  prompt(step) {
    const pieces = [];
    let wanted = Infinity;
    while (step?.call && wanted > 0) {
      const { keep, messages, extends: earlier } = step.call;
      pieces.push(messages.slice(0, Math.max(wanted - keep, 0)));
      wanted = Math.min(wanted, keep);
      step = earlier < step.id ? this.step(earlier) : null;
    }
    return pieces.reverse().flat();
  }

  get modelCalls() {
    return this.steps.filter((step) => step.call?.reply).sort((a, b) => a.id - b.id);
  }
}

function inTreeOrder(byId) {
  const children = new Map([[null, []]]);
  let resumed = -1;
  for (const step of byId.values()) {
    step.depth = (byId.get(step.parent)?.depth ?? -1) + 1;
    if (step.kind === "resume") resumed = step.id;
    // What a sub-agent does after a resume stays after it.
    children.get(step.parent > resumed ? step.parent : null).push(step);
    children.set(step.id, []);
  }
  const within = (id) => children.get(id).flatMap((step) => [step, ...within(step.id)]);
  return within(null);
}
