// Keyboard shortcuts, and the help sheet that lists those of the page that is showing.

import { openDialog } from "./dialogs.js";
import { el } from "./dom.js";
import { prefer, prefers } from "./preferences.js";

const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
const TYPED_IN = "textarea, select, input:not([type=radio], [type=checkbox], [type=range])";
const groups = new Set();

/**
 * Each shortcut is a list of its keys, its description, and a function that gets the event.
 * One without a function is only listed. They last until `signal` is aborted.
 */
export function addShortcuts(title, shortcuts, signal) {
  if (signal?.aborted) return;
  const group = { title, shortcuts };
  groups.add(group);
  signal?.addEventListener("abort", () => groups.delete(group));
}

/** The mark that shows a control's shortcut. Screen readers are told by `aria-keyshortcuts`. */
export const hint = (key) => el("kbd.hint", { "aria-hidden": true }, key);

export function showHelp() {
  const keyCap = (key) => el("kbd", NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key));
  const list = ({ title, shortcuts }) =>
    el(
      "section",
      el("h3", title),
      el(
        "dl",
        shortcuts.map(([keys, text]) => [el("dt", keys.map(keyCap)), el("dd", text)]),
      ),
    );
  const onchange = (event) => prefer("shortcuts", event.target.checked);
  const toggle = el("input", { type: "checkbox", checked: prefers("shortcuts", true), onchange });
  const sheet = openDialog(
    "Keyboard shortcuts",
    el(".shortcuts", { tabindex: -1, autofocus: true }, [...groups].reverse().map(list)),
    el("label.check", toggle, "Use these shortcuts. Tab, Enter and Space work either way."),
  );
  sheet.classList.add("wide");
}

/** Whether the control that has the focus has its own use for this key. */
function isTaken({ key, target }) {
  if (target.matches(TYPED_IN)) return true;
  if (key === " ") return target.matches("button, summary, input:not([type=range])");
  return key.startsWith("Arrow") && target.matches("input");
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]") || !(event.target instanceof Element)) return;
  if (event.key === "Escape" && event.target.matches(TYPED_IN)) event.target.blur();
  if (isTaken(event) || !prefers("shortcuts", true)) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const all = [...groups].flatMap((group) => group.shortcuts);
  const [, , run] = all.find(([keys, , run]) => run && keys.includes(key)) ?? [];
  if (!run) return;
  event.preventDefault();
  // A key that is held down must not flick the blur on and off, or run through the queue.
  if (!event.repeat || key.startsWith("Arrow") || ",.".includes(key)) run(event);
});
