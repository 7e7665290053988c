// The parts of an action that need the DOM. Clicks and keys themselves come from the real mouse
// and keyboard.

function find([page, id]) {
  const element = page === watched.id ? byId.get(id) : null;
  return element?.isConnected ? element : null;
}

// A styled checkbox often lies under its label, which is what a person clicks.
function clickTarget(element) {
  if (!["checkbox", "radio"].includes(element.type)) return element;
  element.scrollIntoViewIfNeeded();
  return (isCovered(element) && [...element.labels].find(hasSize)) || element;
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
  pulse, snapshot, find, idOf, clickTarget, hoverTarget, isChecked, focusAndSelect, scroll,
  mask: (element) => void masked.add(element),
};
