// The parts of an action that need the DOM. Clicks and keys themselves come from the real mouse
// and keyboard.

function find([page, id]) {
  const element = page === watched.id ? byId.get(id) : null;
  return element?.isConnected ? element : null;
}

// What each control said when the page was last looked at. A count or a clock may tick meanwhile.
const seenAs = new WeakMap();
const lettersOf = (text) => tidy(text).replace(/\p{N}/gu, "");
const wording = (element) => lettersOf(
  `${attribute(element, "aria-label") ?? ""} ${roleOf(element, element.localName) === "button" && element.localName === "input" ? element.value : element.textContent}`,
);

// The control that is about to be clicked, and what it had turned into if the click was held back.
let aimed = null;
let balk = null;
const AIM_MS = 30000;

function takeBalk() {
  const said = balk;
  [aimed, balk] = [null, null];
  return said;
}

// The mouse's arrival can change a control, so it is checked in the very event that would press it.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick"]) {
  addEventListener(type, (event) => {
    if (!event.isTrusted) return;
    if (type === "pointerdown" && aimed) {
      const { element, said, shown, at } = aimed;
      const changed = (said !== undefined && wording(element) !== said) || !lettersOf(element.innerText).includes(shown);
      const counts = performance.now() - at < AIM_MS && !element.querySelector("input, select, textarea, li");
      if (changed && counts) balk = tidy(element.innerText || wording(element)) || "something else";
      aimed = null;
    }
    if (balk === null) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);
}
listening.delete(window); // those are not the page's own

// A styled checkbox often lies under its label, which is what a person clicks.
function clickTarget(element) {
  aimed = { element, said: seenAs.get(element), shown: lettersOf(element.innerText), at: performance.now() };
  if (!["checkbox", "radio"].includes(element.type)) return element;
  element.scrollIntoViewIfNeeded();
  return (isCovered(element) && [...element.labels].find(hasSize)) || element;
}

// A point on it that is not covered, from its corner; null if its middle will do, or nothing will.
function freePoint(element) {
  if (!isCovered(element)) return null;
  const { x, y, width, height } = element.getBoundingClientRect();
  const shares = [0.5, 0.2, 0.8, 0.07, 0.93];
  const points = shares.flatMap((across) => shares.map((down) => ({ x: across * width, y: down * height })));
  const free = points.find((at) => contains(element, element.getRootNode().elementFromPoint(x + at.x, y + at.y)));
  return free ? { x: free.x - element.clientLeft, y: free.y - element.clientTop } : null;
}

// The nearest thing around a hidden control that the mouse can be put on.
function hoverTarget(element) {
  let at = element;
  while (at && !(at.nodeType === 1 && hasSize(at))) at = at.assignedSlot ?? at.parentNode ?? at.host;
  return at === element ? null : at;
}

function isChecked(element) {
  return (element.control ?? element).checked === true
    || ["checked", "pressed", "selected"].some((state) => attribute(element, `aria-${state}`) === "true");
}

function focusAndSelect(element) {
  element.focus();
  if (element.select) element.select();
  else getSelection().selectAllChildren(element);
  return element.getRootNode().activeElement === element;
}

function scroller(start, sideways) {
  const scrolls = (element) => {
    const room = sideways ? element.scrollWidth - element.clientWidth : element.scrollHeight - element.clientHeight;
    return room > 1 && (element === document.scrollingElement
      || /auto|scroll/.test(getComputedStyle(element)[sideways ? "overflowX" : "overflowY"]));
  };
  const root = document.scrollingElement;
  for (let at = start; at && at !== root; at = at.parentElement ?? at.getRootNode().host) if (scrolls(at)) return at;
  if (scrolls(root)) return root;
  const area = (element) => element.clientWidth * element.clientHeight;
  return [...document.querySelectorAll("*")].filter(scrolls).sort((a, b) => area(b) - area(a))[0];
}

function scroll([start, direction]) {
  const sideways = direction === "left" || direction === "right";
  const box = scroller(start, sideways);
  if (!box) return false;
  const before = box.scrollTop + box.scrollLeft;
  const page = (sideways ? box.clientWidth : box.clientHeight) * 0.9;
  const by = { up: -page, left: -page, top: -box.scrollHeight, bottom: box.scrollHeight }[direction] ?? page;
  box.scrollBy({ [sideways ? "left" : "top"]: by, behavior: "instant" });
  return box.scrollTop + box.scrollLeft !== before;
}

const offered = {
  pulse, snapshot, find, idOf, clickTarget, freePoint, hoverTarget, isChecked, focusAndSelect, scroll,
  mask: (element) => void masked.add(element),
};
