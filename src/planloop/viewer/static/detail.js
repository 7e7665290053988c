// The pane that shows all of one step, with its clicks drawn on their screenshots.

import { stepMark, stepTitle } from "viewer/badges.js";
import { h, svg } from "viewer/dom.js";
import { count, counted, dollars, duration } from "viewer/format.js";
import { codeLine, copyButton, folded, listing, longText, picture, pictures } from "viewer/text.js";

const MOST_SCREENSHOTS = 50;
const MEANINGS = { control: "on the control under test", other: "hit", missed: "missed" };

/** A step's own click; for the ending, all of the run's. They are numbered over the whole run. */
function clickPictures(trace, step) {
  if (!step.click && step.key !== "ending") return null;
  const all = trace.steps.filter((one) => one.click).sort((a, b) => a.id - b.id);
  const clicks = all
    .map((one, index) => ({ ...one.click, number: index + 1, id: one.id }))
    .filter((click) => (step.click ? click.id === step.id : click.id < step.id));
  if (!clicks.length) return null;
  const groups = [...Map.groupBy(clicks, (click) => click.image)];
  const kinds = Object.keys(MEANINGS).filter((kind) => clicks.some((one) => one.kind === kind));
  return [
    h(
      "p.click-key",
      kinds.map((kind) => h("span", { "data-click": kind }, MEANINGS[kind])),
      clicks.some((click) => click.box) && h("span.aim", "the offset is from this box"),
      groups.length > MOST_SCREENSHOTS && `Only the last ${MOST_SCREENSHOTS} screenshots are here.`,
    ),
    groups.slice(-MOST_SCREENSHOTS).map(([id, on]) => picture(trace, id, () => overlay(on))),
  ];
}

function overlay(clicks) {
  const [width, height] = clicks[0].size;
  const said = ({ number, point, kind }) => `Click ${number} at ${point.join(", ")}: ${MEANINGS[kind]}`;
  // Sized by the picture, so that a mark is still legible once that is shrunk to fit.
  const unit = Math.max(width / 500, height / 340);
  return svg(
    "svg.clicks",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": clicks.map(said).join(". ") },
    clicks.filter((click) => click.box).map(({ box: [x, y, right, bottom] }) =>
      svg("rect.aim", { x, y, width: Math.max(right - x, 0), height: Math.max(bottom - y, 0) }),
    ),
    clicks.map(({ number, point: [x, y], kind }) =>
      svg(
        "g",
        { "data-click": kind, transform: `translate(${x} ${y}) scale(${unit})` },
        svg("circle.halo", { r: 7 }),
        svg("circle.ring", { r: 7 }),
        svg("circle.spot", { r: 1.5 }),
        svg("text", { x: x > width * 0.9 ? -14 : 14, y: 4 }, number),
      ),
    ),
  );
}

const MESSAGES_AT_ONCE = 100;
const FOLDED_TEXTS = ["Tools", "Value", "Command", "Examples"];

/** `unfold` is for a row that stands for the rest of a loop. */
export function stepDetail(trace, step, unfold) {
  const place = [step.path && `path ${step.path}`, step.at > 0 && `at ${duration(step.at)}`];
  const [first, ...others] = Object.entries(step.texts).map(text);
  const clicks = clickPictures(trace, step);
  const images =
    step.images.length > 0 &&
    section(step.click ? "After the click" : "Images", null, pictures(trace, step.images));
  return [
    h(
      "header",
      stepMark(step),
      h("h2", stepTitle(step)),
      h("span.aside", place.filter(Boolean).join(" · ")),
    ),
    h(
      "div.scrolls",
      { tabindex: 0, role: "group", "aria-label": "The step in full", "data-key": "detail" },
      facts(step),
      source(trace, step),
      step.members && h("button.more", { onclick: unfold }, "Show each of them"),
      first,
      clicks && section(step.click ? "The click" : "Clicks", null, clicks),
      images, // before a result, which may be a whole page
      others,
      step.call && modelCall(trace, step),
    ),
  ];
}

function source(trace, step) {
  const whole = () => step.code.lines.join("\n");
  if (step.code) return section("Code", whole, h("div.block", listing(step)));
  const program = step.line && trace.step(step.program);
  return program && section(program.title, null, h("div.block", codeLine(program, step.line)));
}

function facts({ facts, call, seconds, effect, tag }) {
  const pairs = Object.entries(facts);
  if (effect && tag) pairs.unshift(["effect", effect]); // a read has no tag, and no effect to tell
  if (call?.reply) {
    const cached = call.cached ? ` (${count(call.cached)} cached)` : "";
    const known = call.input != null || call.output != null;
    const tokens = `${count(call.input)} in${cached}, ${count(call.output)} out`;
    pairs.push(["tokens", known ? tokens : "not reported"]);
    if (call.usd) pairs.push(["cost", dollars(call.usd)]);
  }
  if (seconds != null) pairs.push(["took", duration(seconds)]);
  const pair = ([name, value]) => {
    return h("div", h("dt", name), h("dd", value.length > 2000 ? longText(value) : value));
  };
  return pairs.length > 0 && h("dl.facts", pairs.map(pair));
}

function section(title, copied, ...children) {
  const head = h("div.heading", h("h3", title), copied && copyButton(title.toLowerCase(), copied));
  return h("div.part", { role: "group", "aria-label": title }, head, children);
}

function text([title, body]) {
  const shown = () => h("div.block", longText(body));
  return FOLDED_TEXTS.includes(title) ? folded(title, shown) : section(title, () => body, shown());
}

function modelCall(trace, step) {
  const { reply, keep, tools, schema } = step.call;
  const ids = trace.prompt(step);
  const whole = () => {
    const plain = ({ role, content, calls, answers }) => {
      return { role, content, ...(calls.length && { calls }), ...(answers && { answers }) };
    };
    const parsed = (id) => (id && trace.blob(id) ? JSON.parse(trace.blob(id)) : undefined);
    const messages = ids.map((id) => plain(trace.message(id)));
    return JSON.stringify({ messages, tools: parsed(tools), schema: parsed(schema) }, null, 2);
  };
  const replied = () => {
    const { content, calls } = trace.message(reply);
    return [content, ...calls].filter(Boolean).join("\n");
  };
  const blob = (title, id) =>
    id && folded(title, () => h("div.block", longText(trace.blob(id) ?? "")));
  const earlier = ids.slice(0, keep);
  const repeated = `${counted(earlier.length, "message")} that an earlier call also sent`;
  return [
    reply && section("Reply", replied, message(trace, reply)),
    section(
      "Prompt",
      whole,
      earlier.length > 0 && folded(repeated, () => messages(trace, earlier)),
      messages(trace, ids.slice(keep)),
      blob("Tools offered", tools),
      blob("Schema of the reply", schema),
    ),
  ];
}

function messages(trace, ids) {
  const rest = ids.slice(MESSAGES_AT_ONCE);
  const onclick = () => more.replaceWith(h("div", messages(trace, rest)));
  const more =
    rest.length > 0 && h("button.more", { onclick }, `Show more (${count(rest.length)} left)`);
  return [ids.slice(0, MESSAGES_AT_ONCE).map((id) => message(trace, id)), more];
}

function message(trace, id) {
  const { role, content, calls, images, answers, opaque } = trace.message(id);
  return h(
    "div.block.message",
    { "data-role": role },
    h("span.role", role, answers && ` · ${answers}`),
    content && longText(content),
    calls.map(longText),
    pictures(trace, images),
    opaque && folded("The provider's own blocks", () => longText(opaque)),
  );
}
