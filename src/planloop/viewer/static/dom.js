// Builds elements and icons. Every string becomes a text node or an attribute, never markup.

// Control codes are invisible, and direction overrides reorder what is read.
const HIDDEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;

export function visible(text) {
  return String(text).replace(HIDDEN, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** `h("p.note", {title, onclick}, ...children)`. Attributes are optional; null and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function build(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name === "style") {
      for (const [key, setting] of Object.entries(value)) element.style.setProperty(key, setting);
    } else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : visible(value));
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child == null || child === false || child === "") continue;
    fragment.append(child instanceof Node ? child : visible(child));
  }
  element.replaceChildren(fragment);
  return element;
}

/** Fill an element again, and give the focus back to the control with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function card(name, title, ...children) {
  return h(`section.card.${name}`, { "aria-label": title }, children);
}

export function notice(tone, ...children) {
  return h(`div.notice.${tone}`, { role: tone === "error" ? "alert" : "status" }, children);
}

const PATHS = {
  model: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  tool: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  program: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9.2 3L6.8 13",
  sample: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  plan: "M2 6h4v4H2zM10 2h4v4h-4zM10 10h4v4h-4zM6 8h2M10 4H8v8h2",
  repair: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3h-3",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM3 13.5c.5-4.5 9.5-4.5 10 0",
  resume: "M5 3l8 5-8 5z",
  note: "M4 14V2.5h8l-2 3 2 3H4",
  ok: "M3.5 8.5l3 3 6-7",
  error: "M4 4l8 8M12 4l-8 8",
  warning: "M8 3v6M8 12.5v.1",
  plain: "M4.5 8h7",
  paused: "M6 4v8M10 4v8",
  running: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14",
  theme: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  keys: "M1.5 4h13v8h-13zM4.5 6.8h.1M8 6.8h.1M11.5 6.8h.1M5.5 9.5h5",
};

export function icon(name) {
  const path = svg("path", { d: PATHS[name] ?? PATHS.note });
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, path);
}
