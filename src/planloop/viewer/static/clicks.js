// Clicks, drawn on the screenshots that they were aimed by.

import { h, svg } from "viewer/dom.js";
import { picture } from "viewer/text.js";

const MOST_SCREENSHOTS = 50;
const MEANINGS = { control: "on the control under test", other: "hit", missed: "missed" };

/** A step's own click; for the ending, all of the run's. They are numbered over the whole run. */
export function clickPictures(trace, step) {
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
