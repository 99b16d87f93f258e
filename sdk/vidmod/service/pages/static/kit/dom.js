// Building elements. Strings only ever become text, so nothing that a user wrote can be markup.

const UNSAFE_CHARACTERS = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Make an element, as in `el("button.primary", { onclick: save }, "Save")`.
 * The attributes may be left out. Children that are null, undefined, false or "" are dropped.
 */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...rest);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...kept);
  return element;
}

/** A user's value as a string, with the characters that hide or reverse text spelt out. */
export function printable(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const spelt = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNSAFE_CHARACTERS, spelt);
}

/** A user's value as an element, whose direction of writing cannot disturb the text around it. */
export const theirs = (value) => el("bdi", printable(value));

/** A list of terms and their values. Pairs without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return el(
    "dl.facts",
    known.map(([term, value]) => [el("dt", term), el("dd", value)]),
  );
}

/** `tone` is "red", "amber", "green", "blue" or "grey". */
export const badge = (text, tone = "grey") => el(`span.badge.${tone}`, text);

export function card(title, ...children) {
  return el("section.card", { "aria-label": title }, el("h2", title), children);
}

/** A table that becomes a list of cards in a narrow window. Each row is a list of cells. */
export function table(caption, headings, rows) {
  const cell = (content, column) => el("td", { "data-heading": headings[column] }, content);
  return el(
    "table",
    el("caption.unseen", caption),
    el(
      "thead",
      el(
        "tr",
        headings.map((heading) => el("th", { scope: "col" }, heading)),
      ),
    ),
    el(
      "tbody",
      rows.map((row) => el("tr", row.map(cell))),
    ),
  );
}
