// For admins: every change, decision and viewing, newest first.

import { get, withQuery } from "../api.js";
import { el, facts, table, theirs } from "../kit/dom.js";
import { exactly } from "../kit/format.js";
import { field, select } from "../kit/forms.js";
import { empty } from "../kit/states.js";
import { caseAddress, filterBar, pager } from "../navigation.js";
import { deed } from "../wording.js";

const PAGE_SIZE = 50;
const ACTIONS = [
  ["", "Anything"],
  ["case", "Cases"],
  ["case.viewed", "Viewings"],
  ["case.confirmed", "Confirmations"],
  ["case.dismissed", "Dismissals"],
  ["case.escalated", "Escalations"],
  ["case.appealed", "Appeals"],
  ["item", "Items"],
  ["bank", "Banks"],
  ["policy", "Policies"],
  ["token", "Tokens"],
  ["session", "Sign-ins"],
  ["webhook", "Webhooks"],
  ["store", "The store"],
];

export async function auditPage({ query, signal }) {
  const page = await get(withQuery("v1/audit", { ...query, limit: PAGE_SIZE }), { signal });
  const list = table("Audit trail", ["When", "Who", "What", "Case"], page.results.map(row));
  list.classList.add("audit");
  const clear = el("a.button", { href: "#/audit" }, "Clear the filters");
  const content = [
    el(".heading", el("h1", "Audit trail")),
    el(
      "p.quiet.intro",
      "Every change, decision and viewing, from the command line too. Nothing can edit it.",
    ),
    filterBar(
      "#/audit",
      query,
      field(
        "Who",
        el("input", {
          name: "actor",
          type: "search",
          placeholder: "Exact name",
          value: query.actor,
        }),
      ),
      field("What", select({ name: "action" }, ACTIONS, query.action)),
      field(
        "Case",
        el("input", {
          name: "case",
          type: "number",
          min: 1,
          placeholder: "Number",
          value: query.case,
        }),
      ),
    ),
    el(
      ".card.flush",
      page.results.length ? list : empty("search", "No entry fits", "Try fewer filters.", clear),
    ),
    pager("#/audit", query, page.next),
  ];
  return { title: "Audit trail", content };
}

function row(entry) {
  const { reason, ...others } = entry.details;
  const details = Object.entries(others).map(([name, value]) => [theirs(name), theirs(value)]);
  return [
    exactly(entry.at),
    [el("b", theirs(entry.actor)), entry.via === "local" && el("small", "command line or SDK")],
    [
      el(".deed", deed(entry)),
      reason && el("blockquote", theirs(reason)),
      details.length > 0 &&
        entry.action !== "case.viewed" &&
        el("details", el("summary", "Details"), facts(details)),
    ],
    entry.case && el("a", { href: caseAddress(entry.case) }, `Case ${entry.case}`),
  ];
}
