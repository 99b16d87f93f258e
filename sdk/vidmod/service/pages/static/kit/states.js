// What a page shows while it waits, when it has nothing, and when something has gone wrong.

import { el, fill, printable } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;
const FAILURES = {
  0: "The service cannot be reached",
  403: "Your role cannot see this",
  404: "Not found",
};
let toastTimer;

export const loading = (text = "Loading…") =>
  el(".state.loading", { role: "status" }, el(".spinner"), text);

export function empty(iconName, title, text, ...buttons) {
  const actions = buttons.length > 0 && el(".buttons", buttons);
  return el(".state", el(".emblem", icon(iconName)), el("h2", title), el("p", text), actions);
}

export function failure(error, retry) {
  const state = empty(
    error.status === 403 ? "lock" : "warning",
    FAILURES[error.status] ?? "Something went wrong",
    capital(printable(error.message)),
    error.isFinal
      ? el("a.button", { href: "#/" }, "Back to the queue")
      : el("button", { onclick: retry }, "Try again"),
  );
  state.setAttribute("role", "alert");
  return state;
}

/** A line across the page. `tone` is as for a badge. */
export function notice(tone, text, ...buttons) {
  return el(`.notice.${tone}`, el("p", text), buttons);
}

/** News that needs no answer. It outlasts a change of page, and screen readers read it out. */
export function toast(...text) {
  const place = document.getElementById("toasts");
  fill(place, el(".toast", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), TOAST_MS);
}

/** Run an action that has no form to show its failure in. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") toast(icon("warning"), capital(printable(error.message)));
  }
}
