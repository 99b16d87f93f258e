// Numbers and times in words.

import { el } from "./dom.js";

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en");
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Seconds as a player shows them, such as "1:04.5". */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const span = (start, end) => (end > start ? `${clock(start)}–${clock(end)}` : clock(start));
export const percent = (share) => `${Math.round(share * 100)}%`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** A moment as "3 hours ago" or "in 2 days", with the exact time as its tooltip. */
export function ago(moment) {
  const seconds = (new Date(moment) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  const soon = seconds > 5 ? "in under a minute" : "just now";
  const text = unit ? relative.format(Math.round(seconds / size), unit) : soon;
  return el("time", { datetime: moment, title: absolute.format(new Date(moment)) }, text);
}

export const exactly = (moment) =>
  el("time", { datetime: moment }, absolute.format(new Date(moment)));
