// Moving between pages. The queue's filters travel in the address, so "Next case" keeps to them.

import { get, post, withQuery } from "./api.js";
import { el } from "./kit/dom.js";
import { icon } from "./kit/icons.js";

const WAITING = ["open", "appealed", "escalated"];
const earlierCursors = new Map(); // for each page's cursor, that of the page before

/** Show a page, or load it again if it is the one that is showing. */
export function go(address) {
  if (new URL(address, location).hash === (location.hash || "#/"))
    window.dispatchEvent(new Event("reload"));
  else location.hash = address;
}

export const queueAddress = (filters = {}) => withQuery("#/", filters);
export const caseAddress = (id, filters = {}) => withQuery(`#/cases/${id}`, filters);

export function listCases(filters, limit, signal) {
  return get(withQuery("v1/cases", { ...filters, state: filters.state ?? WAITING, limit }), {
    signal,
  });
}

/** Claim the oldest case that fits the filters, or resolve to null. With `after`, later ones come first. */
export async function claimNext({ state, kind, bank, item, policy, uploader }, after) {
  const wanted = {
    state: WAITING.includes(state) ? state : WAITING,
    kind,
    bank,
    item,
    policy,
    uploader,
  };
  const claim = (after) => post(withQuery("v1/cases/next", { ...wanted, after }));
  return (await claim(after)) ?? (after ? claim() : null);
}

/** Links to the pages before and after one, which was fetched with `query.after`. */
export function pager(path, query, next) {
  if (!query.after && !next) return null;
  if (next) earlierCursors.set(String(next), query.after);
  const link = (after, ...shown) =>
    el("a.button", { href: withQuery(path, { ...query, after }) }, shown);
  const back = earlierCursors.has(query.after) ? "Previous page" : "First page";
  return el(
    "nav.pager",
    { "aria-label": "Pages" },
    query.after ? link(earlierCursors.get(query.after), icon("back"), back) : el("span"),
    next && link(next, "Next page", icon("forward")),
  );
}

/** A row of filters, whose changes go into the address. Each change returns to the first page. */
export function filterBar(path, query, ...fields) {
  const apply = (event) => {
    event.preventDefault();
    const values = { ...query, ...Object.fromEntries(new FormData(bar)), after: null };
    if ((values.bank || undefined) !== query.bank) values.item = null;
    location.hash = withQuery(path, values);
  };
  const bar = el("form.filters", { role: "search", onchange: apply, onsubmit: apply }, fields);
  return bar;
}
