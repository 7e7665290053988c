// Runs before a page's own scripts. It notes which elements listen for the mouse, and what the
// page is still doing, so that waiting needs no fixed sleep.

const POINTER_EVENTS = new Set([
  "click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup",
]);
// A timer that keeps setting itself is a clock, not content on its way.
const LONGEST_TIMER_CHAIN = 3;

const listening = new WeakSet();
const timers = new Map();
const intervals = new Set();
const { setTimeout: later, requestAnimationFrame: nextFrame } = window;
const watched = { id: Math.random().toString(36).slice(2), changes: 0, opened: 0, leftAt: -Infinity };
let chain = 0;

function wrap(owner, name, apply) {
  if (owner[name]) owner[name] = new Proxy(owner[name], { apply });
}

wrap(EventTarget.prototype, "addEventListener", (original, target, args) => {
  if (POINTER_EVENTS.has(args[0])) listening.add(target ?? window);
  return Reflect.apply(original, target, args);
});

wrap(window, "setTimeout", (original, _, [callback, delay, ...rest]) => {
  if (typeof callback !== "function") return original.call(window, callback, delay, ...rest);
  const depth = chain + 1;
  const id = original.call(window, function (...args) {
    timers.delete(id);
    chain = depth;
    try {
      return callback.apply(this, args);
    } finally {
      chain = 0;
    }
  }, delay, ...rest);
  timers.set(id, { delay: Number(delay) || 0, depth, setAt: Date.now() });
  return id;
});

wrap(window, "setInterval", (original, _, args) => {
  const id = Reflect.apply(original, window, args);
  intervals.add(id);
  return id;
});

for (const name of ["clearTimeout", "clearInterval"]) {
  wrap(window, name, (original, _, [id]) => {
    timers.delete(id);
    intervals.delete(id);
    return original.call(window, id);
  });
}

wrap(window, "open", (original, _, args) => {
  if (!["_self", "_top", "_parent"].includes(args[1])) watched.opened++;
  return Reflect.apply(original, window, args);
});

for (const type of ["click", "submit"]) {
  window.addEventListener(type, (event) => {
    const opener = type === "click" ? event.composedPath().find((at) => at.href) : event.target;
    if (opener?.target !== "_blank") return;
    later.call(window, () => (watched.opened += event.defaultPrevented ? 0 : 1));
  }, true);
}
listening.delete(window);

window.navigation?.addEventListener("navigate", (event) => {
  if (!event.destination.sameDocument) watched.leftAt = Date.now();
});

const observer = new MutationObserver(() => watched.changes++);
function observe(root) {
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
}
observe(document);
wrap(Element.prototype, "attachShadow", (original, host, args) => {
  const root = Reflect.apply(original, host, args);
  observe(root);
  return root;
});
document.addEventListener("scroll", () => watched.changes++, true);

const SPINNERS = '[aria-busy="true"], progress:not([value]), [role="progressbar"]:not([aria-valuenow]),'
  + ' [class*="spinner" i], [class*="skeleton" i], [class*="loading" i], [id*="loading" i]';
const WAIT_WORDS = /^\s*(loading|searching|saving|processing|please wait)\b.{0,40}$/im;

function looksBusy() {
  const shown = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  return [...document.querySelectorAll(SPINNERS)].some((one) => shown(one) && one.offsetHeight)
    || WAIT_WORDS.test(document.body?.innerText ?? "");
}

function animating() {
  return document.getAnimations().some((one) => one.playState === "running"
    && one.effect?.getComputedTiming().endTime <= 1000
    && one.effect.getKeyframes().some((frame) => Object.keys(frame).some(movesContent)));
}

function movesContent(property) {
  return /^(opacity|visibility|transform|translate|(max)?(height|width)|top|left|right|bottom)$/i.test(property);
}

// What happened during one frame, and which timers set after `since` are still to fire.
async function pulse({ since, longest, askBusy }) {
  const before = watched.changes;
  await new Promise((done) => {
    nextFrame.call(window, () => later.call(window, done));
    later.call(window, done, 40); // a hidden frame draws nothing
  });
  const pending = [...timers.values()].filter(
    (one) => one.setAt >= since && one.depth <= LONGEST_TIMER_CHAIN && one.delay <= longest,
  );
  return {
    ...watched,
    loading: document.readyState === "loading" || Date.now() - watched.leftAt < 250,
    changing: watched.changes !== before || animating(),
    timers: pending.map((one) => one.delay / 1000),
    ticking: intervals.size > 0 || timers.size > pending.length,
    busy: (askBusy || pending.length > 0 || intervals.size > 0) && looksBusy(),
  };
}
