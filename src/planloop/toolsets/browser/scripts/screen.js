// Where things are in this frame's viewport, for screenshots and for actions by coordinates.
// A box is [left, top, right, bottom] in CSS pixels.

const DRAWN = new Set(["canvas", "video", "embed", "object"]);
const NOT_TYPED_IN = /^(button|submit|reset|image|checkbox|radio|range|file|color)$/;

const edges = ({ left, top, right, bottom }) => [left, top, right, bottom];
const boxOf = (element) => edges(Element.prototype.getBoundingClientRect.call(element));
const inSight = ([left, top, right, bottom]) =>
  right > Math.max(left, 0) && bottom > Math.max(top, 0) && left < innerWidth && top < innerHeight;

function* everyNode(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    yield walker.currentNode;
    if (walker.currentNode.shadowRoot) yield* everyNode(walker.currentNode.shadowRoot);
  }
}

function elementAt(x, y) {
  let found = document.elementFromPoint(x, y);
  for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found;) found = inner;
  return found;
}

// The part of a control that a click would reach, if there is one.
function reachableBox(element) {
  const labels = ["checkbox", "radio"].includes(element.type) ? element.labels : null; // a search of the page
  for (const part of [element, ...(labels ?? [])]) {
    for (const [left, top, right, bottom] of [...part.getClientRects()].map(edges).filter(inSight)) {
      const box = [Math.max(left, 0), Math.max(top, 0), Math.min(right, innerWidth), Math.min(bottom, innerHeight)];
      if (contains(part, elementAt((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))) return box;
    }
  }
  return null;
}

// Where a frame's own viewport lies, inside its border and padding, and how it is scaled.
function framePlace(element) {
  const [left, top, right, bottom] = boxOf(element);
  const style = getComputedStyle(element);
  const across = (right - left) / element.offsetWidth || 1;
  const down = (bottom - top) / element.offsetHeight || 1;
  const x = left + (element.clientLeft + parseFloat(style.paddingLeft)) * across;
  const y = top + (element.clientTop + parseFloat(style.paddingTop)) * down;
  return { box: [left, top, right, bottom], origin: [x, y], scale: [across, down], turned: isTurned(element) };
}

function isTurned(element) {
  for (let at = element; at; at = at.assignedSlot ?? at.parentElement ?? at.getRootNode().host) {
    const { transform, rotate, scale } = getComputedStyle(at);
    const { a, b, c, d } = new DOMMatrix(transform);
    if (b || c || a < 0 || d < 0 || parseFloat(rotate.split(" ").at(-1)) || scale.includes("-")) return true;
  }
  return false;
}

// Each word with its boxes. Secrets are matched outside the page, which must not learn them.
function wordsOf(node) {
  const range = document.createRange();
  const boxes = () => [...range.getClientRects()].map(edges).filter(inSight);
  range.selectNodeContents(node);
  if (!range.getClientRects().length) return [];
  if (!boxes().length) return [[node.data, []]];
  return [...node.data.matchAll(/\s+|\S+/g)].map(({ 0: word, index }) => {
    range.setStart(node, index);
    range.setEnd(node, index + word.length);
    return [word, boxes()];
  });
}

// The text that an element draws and that is in no text node.
function ownText(element) {
  if (element.localName === "select") return [...element.options].map((option) => option.label).join("\n");
  const value = ["input", "textarea"].includes(element.localName) ? element.value : "";
  const content = ["::before", "::after"].map((part) => getComputedStyle(element, part).content);
  const texts = [value, attribute(element, "placeholder"), attribute(element, "alt"), ...content];
  return texts.filter((text) => text && text !== "none").join("\n");
}

function survey({ withText, control, wanted }) {
  const found = {
    page: watched.id, size: [innerWidth, innerHeight],
    frames: {}, drawn: [], masked: [], bubbles: [], words: [], texts: [], matching: [], controls: {},
  };
  for (const node of everyNode(document)) {
    if (node.nodeType === 3) {
      if (withText) for (const word of wordsOf(node)) found.words.push(word);
      continue;
    }
    if (node.localName === "iframe" || node.localName === "frame") found.frames[idOf(node)] = framePlace(node);
    if (DRAWN.has(node.localName)) found.drawn.push(boxOf(node));
    if (masked.has(node) && (node.value ?? node.textContent)) found.masked.push(boxOf(node));
    if (control && matches(node, control) && node.getClientRects().length) found.matching.push(boxOf(node));
    const text = withText && inSight(boxOf(node)) && ownText(node);
    if (text) found.texts.push([text, [boxOf(node)]]);
  }
  // A complaint about a field's value may quote it, in a bubble above or below the field.
  const field = focusedField();
  if (masked.has(field) && (field.validity?.typeMismatch || field.validity?.customError)) found.bubbles.push(boxOf(field));
  for (const id of wanted[watched.id] ?? []) {
    const box = byId.get(id)?.isConnected && reachableBox(byId.get(id));
    if (box) found.controls[id] = box;
  }
  return JSON.stringify(found);
}

// What is at a point: the numbers of the elements there, the innermost first.
function pointAt([x, y]) {
  const path = [];
  for (let at = elementAt(x, y); at; at = at.assignedSlot ?? at.parentNode ?? at.host) path.push(at);
  const elements = path.filter((one) => one.nodeType === 1);
  const withFields = elements.flatMap((one) => (one.localName === "label" && one.control ? [one, one.control] : [one]));
  return {
    page: watched.id, ids: withFields.map(idOf), tag: elements[0]?.localName ?? "html",
    listened: [...path, window].some(hasHandler),
  };
}

function focusedField() {
  let at = document.hasFocus() ? document.activeElement : null;
  while (at?.shadowRoot?.activeElement) at = at.shadowRoot.activeElement;
  const typed = at?.localName === "textarea" || (at?.localName === "input" && !NOT_TYPED_IN.test(at.type));
  return (typed && !at.readOnly) || at?.isContentEditable ? at : null;
}

// Keys would go wherever the focus moves next, which may be another site's frame.
function insertSecret([page, text]) {
  const field = page === watched.id && focusedField();
  if (field) masked.add(field);
  return Boolean(field) && document.execCommand("insertText", false, text);
}

Object.assign(offered, {
  survey, pointAt, insertSecret,
  changes: () => watched.changes,
  viewport: () => [innerWidth, innerHeight],
  typingIn: () => (focusedField() ? watched.id : ""),
});
