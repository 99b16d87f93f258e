// For admins: the items and policies whose flags reviewers most often dismiss.

import { get, withQuery } from "../api.js";
import { el, table, theirs } from "../kit/dom.js";
import { percent } from "../kit/format.js";
import { field, select } from "../kit/forms.js";
import { empty } from "../kit/states.js";
import { filterBar, queueAddress } from "../navigation.js";

const PERIODS = [
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["90", "Last 90 days"],
  ["365", "Last year"],
];

export async function dismissalsPage({ query, signal }) {
  const days = query.days ?? "30";
  const { items, policies } = await get(withQuery("v1/dismissals", { days, limit: 50 }), {
    signal,
  });
  const ofItem = ({ bank, item, ...counts }) =>
    row({ bank, item }, item, el("small", "in ", theirs(bank)), counts);
  const ofPolicy = ({ policy, ...counts }) => row({ policy }, policy, null, counts);
  const content = [
    el(
      ".heading",
      el("h1", "Most dismissed"),
      filterBar("#/dismissals", query, field("Period", select({ name: "days" }, PERIODS, days))),
    ),
    el(
      "p.quiet.intro",
      "Each dismissal is a creator who was flagged by mistake. Open the cases to see what goes wrong.",
    ),
    el(
      ".halves",
      ranking(
        "Items",
        "Item",
        items.map(ofItem),
        "Exclude the stretch that misleads, or allow the footage that it shares.",
      ),
      ranking(
        "Policies",
        "Policy",
        policies.map(ofPolicy),
        "Give it counter-examples, or raise its threshold.",
      ),
    ),
  ];
  return { title: "Most dismissed", content };
}

function row(filters, name, detail, { dismissed, decided }) {
  const href = queueAddress({ state: "closed", outcome: "dismissed", order: "newest", ...filters });
  const share = dismissed / decided;
  return [
    [el("a.title", { href }, theirs(name)), detail],
    `${dismissed.toLocaleString("en")} of ${decided.toLocaleString("en")}`,
    el(".share", el("i", { "--share": share }), percent(share)),
  ];
}

function ranking(title, heading, rows, advice) {
  const list = rows.length
    ? table(title, [heading, "Dismissed", "Share"], rows)
    : empty(
        "check",
        "No dismissals",
        `No ${heading.toLowerCase()} had a flag dismissed in this period.`,
      );
  return el(
    "section.card.flush",
    { "aria-label": title },
    el("header", el("h2", title), el("p.quiet", advice)),
    list,
  );
}
