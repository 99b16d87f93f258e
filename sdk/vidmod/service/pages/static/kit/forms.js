// Forms that send once at a time, and say why they failed.

import { el, fill, printable } from "./dom.js";
import { capital } from "./format.js";

/** `submit` is given the fields' values by name. What it throws is shown above the last child. */
export function form(submit, ...children) {
  const problem = el("p.problem", { role: "alert" });
  const element = el(
    "form",
    { onsubmit, onkeydown },
    children.slice(0, -1),
    problem,
    children.at(-1),
  );

  async function onsubmit(event) {
    event.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    fill(problem);
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      fill(problem, capital(printable(error.message)));
    } finally {
      element.removeAttribute("aria-busy");
    }
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  }

  return element;
}

let fieldCount = 0;

export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const note = hint && el("small", { id: `${control.id}-hint` }, hint);
  return el(".field", el("label", { for: control.id }, label), control, note);
}

/** `choices` are pairs of a value and its text. */
export function select(attributes, choices, chosen) {
  const option = ([value, text]) =>
    el("option", { value, selected: value === chosen }, printable(text));
  return el("select", attributes, choices.map(option));
}

/** Radio buttons that look like one bar. `choices` are pairs of a value and what it shows. */
export function segments(legend, attributes, choices, chosen) {
  const choice = ([value, ...shown]) =>
    el(
      "label",
      el("input", { ...attributes, type: "radio", value, checked: value === chosen }),
      shown,
    );
  return el("fieldset.segments", el("legend.unseen", legend), choices.map(choice));
}
