// Everything that the trace holds about one step.

import { clickPictures } from "viewer/clicks.js";
import { h } from "viewer/dom.js";
import { count, counted, dollars, duration } from "viewer/format.js";
import { codeLine, listing } from "viewer/listing.js";
import { stepMark, stepTitle } from "viewer/step.js";
import { copyButton, folded, longText, pictures } from "viewer/text.js";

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
    const plain = ({ role, content, calls }) => ({ role, content, ...(calls.length && { calls }) });
    return JSON.stringify(
      ids.map((id) => plain(trace.message(id))),
      null,
      2,
    );
  };
  const blob = (title, id) =>
    id && folded(title, () => h("div.block", longText(trace.blob(id) ?? "")));
  const earlier = ids.slice(0, keep);
  const repeated = `${counted(earlier.length, "message")} that an earlier call also sent`;
  return [
    reply && section("Reply", () => trace.message(reply).content, message(trace, reply)),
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
