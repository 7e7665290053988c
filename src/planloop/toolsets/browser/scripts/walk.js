// The page as a tree of its text, its controls and the groups that hold them.

const MAX_ELEMENTS = 100000;
const MAX_DEPTH = 300;
const UNSEEN = new Set(["script", "style", "noscript", "template", "head", "datalist", "map"]);
const LEAVES = new Set(["input", "select", "textarea", "img", "canvas", "video", "iframe", "frame"]);
const NEVER_ONE_CONTROL = new Set(["html", "body", "main", "form", "table", "tbody", "ul", "ol", "nav"]);

const ids = new WeakMap();
let byId = new Map();
let lastId = 0;

function idOf(element) {
  if (!ids.has(element)) ids.set(element, ++lastId);
  byId.set(ids.get(element), element);
  return ids.get(element);
}

const hoverRulesOf = new WeakMap();

function* revealingSelectors(rules, outer) {
  for (const rule of rules) {
    const selector = rule.selectorText?.replaceAll("&", `:is(${outer})`);
    const { display, visibility, opacity, position, left } = rule.style ?? {};
    const undoes = {
      display: display && display !== "none", visibility: visibility === "visible", opacity: Number(opacity) > 0,
      place: Boolean(position || left),
    };
    const parts = selector?.includes(":hover") ? selector.split(/,(?![^(]*\))/) : [];
    for (const part of parts.filter((one) => one.includes(":hover"))) {
      const hovered = part.replace(/(^|[\s>+~]):hover/g, "$1*").replaceAll(":hover", "");
      if (Object.values(undoes).some(Boolean)) yield { selector: hovered, undoes };
    }
    if (rule.cssRules?.length) yield* revealingSelectors(rule.cssRules, selector ?? outer);
  }
}

// `property` is what hides it now.
function shownOnHover(element, property) {
  const root = element.getRootNode();
  return [...root.styleSheets, ...root.adoptedStyleSheets].some((sheet) => {
    try {
      if (hoverRulesOf.get(sheet)?.size !== sheet.cssRules.length) {
        const selectors = [...revealingSelectors(sheet.cssRules, ":root")];
        hoverRulesOf.set(sheet, { size: sheet.cssRules.length, selectors });
      }
    } catch {
      return false; // another origin's sheet cannot be read
    }
    return hoverRulesOf.get(sheet).selectors.some((one) => one.undoes[property] && matches(element, one.selector));
  });
}

function childrenOf(element, tag) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  if (tag === "slot" && element.assignedNodes().length) return element.assignedNodes();
  if (tag === "details" && !element.open) return [...element.children].filter((one) => one.localName === "summary");
  return childNodesOf.call(element);
}

function contains(outer, inner) {
  for (let at = inner; at; at = at.assignedSlot ?? at.parentNode ?? at.host) if (at === outer) return true;
  return false;
}

function isCovered(element) {
  const box = element.getClientRects()[0];
  const top = box && element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return Boolean(top) && !contains(element, top) && !contains(top, element);
}

const FAR = 2000;

// Put where no one will see it, as a decoy or a screen reader's link is. Scrolled away is not that.
function isOffScreen(element, { left, top, right, bottom }) {
  if (right > 0 && bottom > 0 && left < innerWidth + FAR && top < innerHeight + FAR) return false;
  let [across, down, placed, scrolls] = [0, 0, "", false];
  for (let at = element; at; at = at.parentElement ?? at.getRootNode().host) {
    const { position, overflow } = getComputedStyle(at);
    const isPage = at === document.scrollingElement;
    if (at !== element) [across, down] = [across + Math.abs(at.scrollLeft), down + Math.abs(at.scrollTop)];
    scrolls ||= at !== element && !isPage && /auto|scroll/.test(overflow);
    if (position === "fixed") {
      placed = position;
      break;
    }
    if (position === "absolute") placed = position;
  }
  if (scrolls) return Boolean(placed) && (right + across < -FAR || bottom + down < -FAR);
  if (right + across <= 0 || bottom + down <= 0) return true;
  return Boolean(placed) && (left + across >= innerWidth + FAR || (placed === "fixed" && top >= innerHeight + FAR));
}

function hasSize(element) {
  const box = element.getBoundingClientRect();
  return box.width > 1 && box.height > 1 && !isOffScreen(element, box)
    && element.checkVisibility({ visibilityProperty: true });
}

function* descendants(nodes) {
  for (const node of nodes) {
    yield node;
    if (node.children) yield* descendants(node.children);
  }
}

function contentOf(nodes) {
  return nodes.map((node) => {
    const text = node.text ?? node.names?.[0] ?? contentOf(node.children ?? []);
    return node.text === undefined || node.block || node.apart ? ` ${text} ` : text;
  }).join("");
}

class Walk {
  count = 0;
  cut = false;
  passwords = [];

  // `around` is what the element inherits: see `inherit`.
  element(element, around) {
    const tag = element.localName;
    if (UNSEEN.has(tag) || element.inert === true || (tag === "input" && element.type === "hidden")) return [];
    if (++this.count > MAX_ELEMENTS || around.depth > MAX_DEPTH) return (this.cut = true), [];
    if (tag === "br" || tag === "hr") return [{ role: "break" }];
    const style = getComputedStyle(element);
    const inside = this.inherit(element, tag, style, around);
    if (!inside) return [];

    const node = { tag, role: roleOf(element, tag), id: idOf(element), box: inside.box };
    const label = tag === "label" && element.control;
    const standsIn = label && ["checkbox", "radio", "file"].includes(label.type) && !hasSize(label);
    if (standsIn) node.role = INPUT_ROLES[label.type];
    else if (label && hasSize(label)) inside.labelling = true;
    const stated = CONTROLS.has(node.role);
    inside.inControl ||= stated && !["combobox", "treeitem"].includes(node.role);

    const isLeaf = LEAVES.has(tag) || node.role === "textbox" || (tag === "svg" && this.isIcon(inside.box));
    const children = isLeaf ? [] : this.children(element, tag, inside);
    if (inside.unseen || (stated && !inside.hover && !this.reachable(element, tag, inside.box))) {
      return stated && !inside.unseen ? [] : children;
    }
    if (!stated && !around.inControl && !inside.labelling && node.role !== "frame") {
      if (this.isClickable(element, tag, inside, around, children)) node.role = "clickable";
    }
    if (!node.role && !children.length) node.role = this.looksLikeIcon(element, style, inside.box) ? "img" : "";
    const hints = hintsOf(element);
    if (!style.display.startsWith("inline") && style.display !== "contents") node.block = true;
    if (node.role === "img" || CONTROLS.has(node.role)) {
      return [this.control(standsIn ? label : element, element, node, { style, hints, inside, children })];
    }
    return this.group(element, node, style, hints, children);
  }

  // What the element passes on to its descendants, or null if neither it nor they can be seen.
  inherit(element, tag, style, around) {
    let { hover } = around;
    const faded = style.opacity === "0" && tag !== "input" && tag !== "select";
    const veiled = style.visibility !== "visible";
    const hidden = style.display === "none" || faded;
    if (hidden || (veiled && !around.veiled)) {
      const property = style.display === "none" ? "display" : faded ? "opacity" : "visibility";
      if (shownOnHover(element, property)) hover = true;
      else if (hidden) return null;
    }
    const { x, y, width, height } = element.getBoundingClientRect();
    if (x + width < -FAR && style.position !== "static" && shownOnHover(element, "place")) hover = true;
    const clips = style.overflow !== "visible" && style.display !== "contents" && !["html", "body"].includes(tag);
    if (!hover && clips && (!width || !height)) return null;
    const own = hasHandler(element);
    const delegated = around.selectors.some((selector) => matches(element, selector));
    const more = delegatedBy(element);
    return {
      ...around, hover, veiled, own: own || delegated, unseen: veiled && !hover,
      depth: around.depth + 1,
      box: width || height ? [x, y, width, height].map(Math.round) : around.box,
      pointer: ["pointer", "grab", "move"].includes(style.cursor),
      handled: around.handled || own,
      selectors: more.length ? [...around.selectors, ...more] : around.selectors,
      preformatted: style.whiteSpace.startsWith("pre") && style.whiteSpace !== "pre-line",
    };
  }

  children(element, tag, inside) {
    const found = [];
    for (const child of childrenOf(element, tag)) {
      if (child.nodeType === 1) {
        for (const node of this.element(child, inside)) found.push(node);
      } else if (child.nodeType === 3 && !inside.unseen) {
        this.text(child.data, element, inside, found);
      }
    }
    return found.some((node) => node.role !== "break" && node.text !== " ") ? found : [];
  }

  text(data, parent, inside, found) {
    (inside.preformatted ? data.split("\n") : [data]).forEach((line, index) => {
      if (index) found.push({ role: "break" });
      const text = line.replace(PRIVATE_USE, "").replace(/\s+/g, " ");
      if (text === " ") return found.push({ text });
      if (!text) return;
      const { box, hover, handled, labelling } = inside;
      const hints = hintsOf(parent);
      found.push({ text, tag: parent.localName, id: idOf(parent), box, hover, handled, labelling, hints });
    });
  }

  isIcon([, , width, height]) {
    return width <= 64 && height <= 64;
  }

  looksLikeIcon(element, style, box) {
    return this.isIcon(box) && Boolean(element.offsetWidth) && (drawnText(element) !== ""
      || [style.backgroundImage, style.maskImage, style.content].some((value) => value.startsWith("url")));
  }

  reachable(element, tag, [left, top, width, height]) {
    if (tag === "input" && element.type === "file") return true;
    if (tag === "input" || tag === "select") return hasSize(element);
    if (isEditorInput(element)) return true;
    return width > 1 && height > 1 && !isOffScreen(element, { left, top, right: left + width, bottom: top + height });
  }

  isClickable(element, tag, inside, around, children) {
    const pointed = (inside.pointer && !around.pointer) || attribute(element, "draggable") === "true";
    if (NEVER_ONE_CONTROL.has(tag) || !(pointed || inside.own)) return false;
    if (!children.length) return inside.hover || hasSize(element);
    // A listener on something large is there for what is inside it.
    const within = [...descendants(children)];
    const controls = within.filter((node) => CONTROLS.has(node.role));
    const lists = within.some((node) => ["list", "table", "textbox"].includes(node.role));
    const wraps = controls.length === 1 && tidy(contentOf(controls)) === tidy(contentOf(children));
    return !wraps && (pointed || (!lists && controls.length <= 3 && contentOf(children).length <= 300));
  }

  control(source, element, node, { style, hints, inside, children }) {
    const tag = source.localName;
    const within = [...descendants(children)];
    const pictures = within.filter((one) => one.role === "img");
    const isCustomList = node.role === "combobox" && children.length;
    const content = tidy(contentOf(children)) || (children.length ? "" : tidy(drawnText(element)));
    const lesser = [...lesserNames(source), ...pictures.flatMap((one) => one.names)];
    node.names = [...new Set([...givenNames(source, tag), content, ...lesser])].filter(Boolean);
    const drawn = node.role === "img" || !content ? pictureHints(element, style) : "";
    const inner = node.role === "clickable" && content ? [] : pictures.map((one) => one.hints);
    node.hints = [hints, drawn, ...inner].join(" ").trim();
    if (node.role !== "img") node.states = statesOf(source);
    if (["input", "select"].includes(tag) || ["textbox", "slider"].includes(node.role)) {
      describeField(source, tag, node, this.passwords);
    }
    if (tag === "a" && typeof element.href === "string") node.href = element.href;
    if (tag === "button" && element.form) node.kind = element.type;
    if (node.kind === "submit" && element.form) node.submits = submissionOf(element, node.names);
    if (isCustomList) node.custom = true;
    seenAs.set(element, wording(element));
    if (element.getRootNode().activeElement === element) node.focused = true;
    if (!inside.hover && node.role !== "img" && isCovered(element)) node.covered = true;
    return Object.assign(node, { children, hover: inside.hover, handled: inside.handled });
  }

  group(element, node, style, hints, children) {
    if (!children.length && !["frame", "cell", "header"].includes(node.role)) return [];
    const solid = children.filter((child) => child.text !== " " && child.role !== "break");
    const names = node.role ? [...givenNames(element, node.tag), ...lesserNames(element)] : [];
    if (style.position === "fixed" || (style.position === "absolute" && Number(style.zIndex) >= 100)) {
      hints += " floating";
    }
    if (element.scrollTop) node.scrolled = Math.round(element.scrollTop);
    const flows = style.display === "inline" || style.display === "contents";
    if (!node.role && flows && !solid.some((child) => child.block || CONTROLS.has(child.role))) {
      // A badge that is set off by its margin alone is still a word of its own.
      if (parseFloat(style.marginLeft) + parseFloat(style.paddingLeft) > 2 && solid[0]) solid[0].apart = true;
      return children;
    }
    if (!node.role && solid.length === 1 && !node.scrolled) {
      const [only] = solid;
      only.outer = `${only.outer ?? ""} ${hints}`.slice(0, 400);
      only.shape = `${node.tag}.${element.classList[0] ?? ""}`;
      if (node.block) only.block = true;
      else if (!flows) only.apart = true;
      return node.block ? [only] : children;
    }
    const modal = node.role === "dialog" && (matches(element, ":modal") || attribute(element, "aria-modal") === "true");
    const shape = `${node.tag}.${element.classList[0] ?? ""}`;
    return [Object.assign(node, { names, hints, shape, children }, modal ? { modal } : {})];
  }
}

function snapshot() {
  byId = new Map();
  labelled = new Map();
  const walk = new Walk();
  const root = document.body ?? document.documentElement;
  const around = {
    depth: 0, box: [0, 0, 0, 0], selectors: delegatedBy(document),
    handled: [window, document, document.documentElement].some((one) => one && hasHandler(one)) || undefined,
  };
  const children = root ? walk.element(root, around) : [];
  // Prototype.js gives arrays a toJSON of its own, which `this[key]` comes before.
  const unaltered = function (key) { return this[key]; };
  return stringify({
    id: watched.id, changes: watched.changes, opened: watched.opened, title: tidy(document.title),
    height: innerHeight, scrolled: Math.round(scrollY), cut: walk.cut, balked: takeBalk(), passwords: walk.passwords, children,
  }, Array.prototype.toJSON && unaltered);
}
