// Formatting of values for display.
import { h, renderLink, span } from "./dom.js";

/** @type {(count: number) => string} */
export const formatCount = (count) => count.toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const formatPlural = (count, noun) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(perSecond: number) => string} */
export const formatRate = (perSecond) =>
  `${perSecond.toLocaleString("en", { maximumFractionDigits: perSecond < 10 ? 1 : 0 })}/s`;

/**
 * Parses a Protobuf JSON duration, such as "1.500s".
 * @param {string} [text]
 */
export const parseSeconds = (text = "0s") => parseFloat(text);

/**
 * Converts an RFC 3339 `timestamp` to Unix seconds, keeping the microseconds that Date truncates.
 * @param {string} timestamp
 */
export const toUnixSeconds = (timestamp) =>
  Math.floor(Date.parse(timestamp) / 1000) + Number(timestamp.match(/\.\d+/)?.[0] ?? 0);

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

/** @param {number} seconds */
export function formatDuration(seconds) {
  const [unit, unitSeconds] = UNITS.find(([, unitSeconds]) => seconds >= unitSeconds) ?? [
    "ms",
    0.001,
  ];
  const amount = seconds / unitSeconds;
  return `${amount.toFixed(amount < 10 ? 1 : 0)}\u00a0${unit}`;
}

/** @type {(timestamp?: string, withMilliseconds?: boolean) => Content} */
export function renderTimestamp(timestamp, withMilliseconds = false) {
  if (!timestamp) return "";
  const text = new Date(timestamp).toISOString().slice(0, withMilliseconds ? 23 : 19);
  return h("time", { dateTime: timestamp, title: timestamp }, `${text.replace("T", " ")} UTC`);
}

// Control characters except tab and newline, and zero-width and bidirectional formatting
// characters.
const INVISIBLE_CHARACTERS = /[^\P{Cc}\t\n]|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/gu;

/** @type {(text: string) => string} */
export const escapeInvisibleCharacters = (text) =>
  text.replace(
    INVISIBLE_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/**
 * Renders user-supplied `text` as <code>, distinguishing an absent value from an empty one.
 * @param {string | undefined} text
 */
export function renderUserText(text) {
  if (!text) return span("muted", text === undefined ? "none" : "empty");
  return h("code", {}, escapeInvisibleCharacters(text));
}

/** @type {(text: string) => HTMLElement} */
export const renderExcerpt = (text) =>
  h("span", { className: "excerpt", title: text }, escapeInvisibleCharacters(text));

/** @type {(key: string | undefined) => Content} */
export const renderKeyLink = (key) =>
  key ? renderLink("journey", { key }, renderUserText(key)) : renderUserText(key);

/** @type {(type: string) => string} */
export const formatTypeName = (type) => escapeInvisibleCharacters(type) || "(no type)";

/** @param {string} base64 */
export function formatHexDump(base64) {
  const bytes = atob(base64);
  const lines = [];
  for (let start = 0; start < bytes.length; start += 16) {
    const line = bytes.slice(start, start + 16);
    const hex = [...line]
      .map((character) => character.charCodeAt(0).toString(16).padStart(2, "0"))
      .join(" ");
    const offset = start.toString(16).padStart(6, "0");
    lines.push(`${offset}  ${hex.padEnd(47)}  ${line.replace(/[^ -~]/g, ".")}`);
  }
  return lines.join("\n");
}
