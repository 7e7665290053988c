// Reports each use of the mouse or a field, and whether it reached the control under test.

const WITNESSED = ["pointerdown", "click", "keydown", "input", "drop"];
let underTest;

function testify(event) {
  if (event.type === "keydown" && !["Enter", " "].includes(event.key)) return;
  if (!event.isTrusted && event.type !== "input") return; // the page's own doing
  const { control, binding } = underTest;
  const isControl = (node) => node.nodeType === 1 && matches(node, control);
  const reached = event.composedPath().some(isControl);
  const said = { trusted: event.isTrusted, reached };
  if (event.type === "pointerdown") {
    said.point = [event.clientX, event.clientY];
    said.boxes = [...everyNode(document)].filter((one) => isControl(one) && one.getClientRects().length).map(boxOf);
  }
  window[binding]?.(said);
}

// Returns whether the control is in this frame now.
offered.witness = (given) => {
  underTest = given;
  const listened = listening.has(window);
  for (const type of WITNESSED) window.addEventListener(type, testify, true);
  if (!listened) listening.delete(window);
  return [...everyNode(document)].some((node) => node.nodeType === 1 && matches(node, given.control));
};
