// Dialogs. The browser keeps the focus inside one, closes it on Escape, and then puts the focus back.

import { el } from "./dom.js";
import { form } from "./forms.js";
import { icon } from "./icons.js";

export function openDialog(title, ...children) {
  const close = el(
    "button.plain",
    { "aria-label": "Close", onclick: () => dialog.close() },
    icon("close"),
  );
  // The button comes last, so that the first field gets the focus.
  const dialog = el(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    el("h2", title),
    children,
    close,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A dialog with a form. It closes once `submit`, which is given the values, has succeeded.
 * If `submit` resolves to a function, that is called next, with the focus back where it was.
 */
export function ask({ title, explanation, fields, action, submit }) {
  const buttons = el(
    ".buttons",
    el("button.primary", action),
    el("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
  );
  const send = async (values) => {
    const then = await submit(values);
    dialog.close();
    if (typeof then === "function") then();
  };
  const dialog = openDialog(title, el("p.quiet", explanation), form(send, fields, buttons));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
