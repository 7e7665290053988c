// Figures as text. One that nobody reported is a dash, never 0.

const UNKNOWN = "–";
const WHOLE = new Intl.NumberFormat("en-US");
const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number) => (number == null ? UNKNOWN : WHOLE.format(number));
export const compact = (number) => SHORT.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function dollars(usd) {
  if (usd == null) return UNKNOWN;
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd === 0 || usd >= 1 ? 2 : 4)}`;
}

export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

export function moment(time) {
  const date = new Date(time * 1000);
  return Number.isNaN(date.getTime()) ? UNKNOWN : DAY.format(date);
}

export function tokensOf({ input_tokens, output_tokens }) {
  return input_tokens == null || output_tokens == null ? null : input_tokens + output_tokens;
}
