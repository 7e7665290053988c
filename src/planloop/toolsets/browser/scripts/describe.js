// What one element is: its role, its names and its state.

const ROLES = {
  button: "button", summary: "button", textarea: "textbox", select: "combobox", img: "img", svg: "img",
  h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
  ul: "list", ol: "list", dl: "list", li: "listitem", table: "table", tr: "row", td: "cell", th: "header",
  nav: "navigation", main: "main", header: "banner", footer: "contentinfo", aside: "complementary",
  form: "form", search: "search", dialog: "dialog", fieldset: "group", article: "article",
  iframe: "frame", frame: "frame", canvas: "img",
};
const INPUT_ROLES = {
  button: "button", submit: "button", reset: "button", image: "button", checkbox: "checkbox",
  radio: "radio", range: "slider", file: "file",
};
const SAME_ROLE = {
  searchbox: "textbox", spinbutton: "textbox", menuitemcheckbox: "checkbox", menuitemradio: "radio",
  alertdialog: "dialog", gridcell: "cell", columnheader: "header", rowheader: "cell", grid: "table",
  image: "img", presentation: "", none: "", generic: "",
};
const CONTROLS = new Set([
  "link", "button", "checkbox", "radio", "switch", "textbox", "combobox", "slider", "file", "tab",
  "menuitem", "option", "treeitem", "clickable",
]);
const TOOLTIPS = ["title", "data-tooltip", "data-tooltip-content", "data-original-title",
  "data-bs-original-title", "data-bs-title", "data-tippy-content"];
const PRIVATE_USE = /[\ue000-\uf8ff\u200b-\u200d\ufeff\u00ad]/g;

// Fields that have held a password or a secret, even if "show password" has since been clicked.
const masked = new WeakSet();
new MutationObserver((records) => {
  for (const one of records) if (one.oldValue?.toLowerCase() === "password") masked.add(one.target);
}).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

// Taken now, since a page's libraries may replace them, and a form's fields shadow them.
const { getAttribute, matches: matchesNatively } = Element.prototype;
const childNodesOf = Object.getOwnPropertyDescriptor(Node.prototype, "childNodes").get;
const getComputedStyle = window.getComputedStyle.bind(window);
const { querySelectorAll: selectAll } = Document.prototype;
const { stringify } = JSON;

const attribute = (element, name) => getAttribute.call(element, name);
const tidy = (text) => (text ?? "").replace(PRIVATE_USE, "").replace(/\s+/g, " ").trim();

function roleOf(element, tag) {
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "select" || tag === "textarea") return ROLES[tag];
  if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
  const given = attribute(element, "role")?.trim().split(/\s+/)[0].toLowerCase();
  const role = SAME_ROLE[given] ?? given;
  if (role) return role;
  if (tag === "a") return attribute(element, "href") === null ? "" : "link";
  return given && tag !== "button" ? "" : ROLES[tag] ?? "";
}

function labelText(label) {
  if (!label.querySelector("select, textarea")) return label.innerText ?? label.textContent;
  const parts = [...label.childNodes].filter((node) => !node.matches?.("select, textarea"));
  return parts.map((node) => (node.nodeType === 1 ? labelText(node) : node.textContent)).join(" ");
}

// `element.labels` searches the whole page each time, which is slow for a long table of fields.
let labelled = new Map();

function fieldBeside(label) {
  const fields = "input:not([type=hidden]), select, textarea";
  const within = (element) => element && (matches(element, fields) ? element : element.querySelector(fields));
  const isToggle = ["checkbox", "radio"].includes(label.control?.type);
  const beside = within(label) ?? within(isToggle ? label.previousElementSibling : label.nextElementSibling);
  const alone = label.parentElement?.querySelectorAll(fields);
  return beside ?? (alone?.length === 1 ? alone[0] : null);
}

function labelsOf(element, root) {
  // A polyfill's own lists and nodes are not the browser's, so there the slow way is the sure one.
  if (root.querySelectorAll !== selectAll) return element.localName === "form" ? [] : [...element.labels ?? []];
  if (!labelled.has(root)) {
    const found = new Map();
    const labels = [...root.querySelectorAll("label")];
    const counts = new Map();
    for (const { control } of labels) counts.set(control, (counts.get(control) ?? 0) + 1);
    for (const label of labels) {
      // Two labels for one field are often a row that was copied, with its id.
      const field = (counts.get(label.control) > 1 && fieldBeside(label)) || label.control;
      found.set(field, [...found.get(field) ?? [], label].slice(0, 9));
    }
    labelled.set(root, found);
  }
  return labelled.get(root).get(element) ?? [];
}

// The names that do not come from its content, the best first.
function givenNames(element, tag) {
  const root = element.getRootNode();
  const referred = attribute(element, "aria-labelledby")?.split(/\s+/).map((id) => root.getElementById(id));
  const names = [
    referred?.filter(Boolean).map(labelText).join(" "),
    attribute(element, "aria-label"),
    ...labelsOf(element, root).map(labelText),
    attribute(element, "alt"),
  ];
  if (tag === "input" && ["button", "submit", "reset"].includes(element.type)) {
    names.push(element.value || { submit: "Submit", reset: "Reset" }[element.type]);
  }
  const caption = { svg: "title", fieldset: "legend", table: "caption" }[tag];
  if (caption) names.push(element.querySelector(`:scope > ${caption}`)?.textContent);
  return names.map(tidy).filter(Boolean);
}

function lesserNames(element) {
  const names = ["placeholder", "aria-placeholder", "data-placeholder", ...TOOLTIPS];
  return names.map((name) => tidy(attribute(element, name))).filter(Boolean);
}

function fileStem(address) {
  if (!address || /^(url\(")?(data|blob):/.test(address)) return "";
  return address.match(/([\w-]+)\.\w{3,4}(?:[?#"]|$)/)?.[1] ?? "";
}

// Words that the page's authors used for it, which tell what an icon means.
function hintsOf(element) {
  const names = ["id", "class", "name", "data-testid", "data-action", "data-icon"];
  return names.map((name) => attribute(element, name)).filter(Boolean).join(" ").slice(0, 200);
}

function pictureHints(element, style) {
  const symbol = element.querySelector("use");
  const fragment = symbol && (attribute(symbol, "href") ?? attribute(symbol, "xlink:href"));
  const files = [attribute(element, "src"), style.backgroundImage, style.content].map(fileStem);
  return [...files, fragment?.split("#")[1]].filter(Boolean).join(" ");
}

function drawnText(element) {
  const contents = ["::before", "::after"].map((part) => getComputedStyle(element, part).content);
  return contents.map((content) => content.match(/^"(.*?)"(?: \/ ".*")?$/)?.[1] ?? "").join("");
}

function statesOf(element) {
  const is = (name) => attribute(element, `aria-${name}`);
  const states = {
    checked: element.checked === true || is("checked") === "true",
    selected: is("selected") === "true",
    pressed: is("pressed") === "true",
    expanded: is("expanded") === "true" || (element.localName === "summary" && element.parentElement.open),
    collapsed: is("expanded") === "false",
    disabled: element.matches(":disabled") || is("disabled") === "true",
    readonly: element.readOnly === true,
    invalid: is("invalid") === "true" || element.matches(":user-invalid"),
  };
  return Object.keys(states).filter((name) => states[name]);
}

// A code editor draws its own text, and takes the keys through an element too small to see.
function isEditorInput(element) {
  const isTiny = element.localName === "textarea" && Math.min(element.offsetWidth, element.offsetHeight) <= 2;
  return Boolean(element.editContext || (isTiny && attribute(element, "aria-label")));
}

function describeField(element, tag, node, passwords) {
  if (tag === "select") {
    node.options = [...element.options].map((option) => tidy(option.label));
    node.value = [...element.selectedOptions].map((option) => tidy(option.label)).join(", ");
    return;
  }
  node.kind = tag === "input" ? element.type : isEditorInput(element) ? "editor" : "multiline";
  if (node.role === "file") node.value = [...element.files].map((file) => file.name).join(", ");
  if (!["textbox", "slider"].includes(node.role)) return;
  const value = String(element.value ?? attribute(element, "aria-valuenow") ?? element.innerText).trim();
  const hides = /password/.test(attribute(element, "autocomplete") ?? "")
    || getComputedStyle(element).webkitTextSecurity !== "none";
  if (element.type === "password" || hides) masked.add(element);
  if (masked.has(element) && value) passwords.push(value);
  node.value = masked.has(element) && value ? "•••" : value;
}

function hasHandler(element) {
  if (listening.has(element) || element.onclick || element.ondblclick || element.onmousedown) return true;
  const key = Object.keys(element).find((name) => /^__react(Props|EventHandlers)/.test(name));
  const props = key && element[key];
  return Boolean(props && (props.onClick || props.onDoubleClick || props.onMouseDown));
}

// A long form often has its button at both ends. One with a script of its own may do anything.
function submissionOf(button, names) {
  const isScripted = hasHandler(button) || [...button.attributes].some(({ name }) => name.startsWith("data-"));
  if (isScripted || button.closest("tr, li")) return "";
  const sent = ["name", "value", "formaction", "formmethod"].map((name) => attribute(button, name));
  return stringify([idOf(button.form), names[0], ...sent].join("\n"));
}

// The selectors for which an element handles its descendants' clicks through jQuery.
function delegatedBy(element) {
  const events = listening.has(element) && window.jQuery?._data?.(element, "events");
  const handlers = events ? [...(events.click ?? []), ...(events.dblclick ?? [])] : [];
  return handlers.map((handler) => handler.selector).filter(Boolean);
}

function matches(element, selector) {
  try {
    return matchesNatively.call(element, selector);
  } catch {
    return false; // jQuery and style sheets both allow selectors that `matches` does not
  }
}
