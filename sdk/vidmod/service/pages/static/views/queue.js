// The queue: the cases that wait, and those that are closed.

import { get, getAll } from "../api.js";
import { el, table, theirs } from "../kit/dom.js";
import { ago, clock } from "../kit/format.js";
import { field, select } from "../kit/forms.js";
import { icon } from "../kit/icons.js";
import { addShortcuts, hint } from "../kit/keys.js";
import { attempt, empty, notice, toast } from "../kit/states.js";
import {
  caseAddress,
  claimNext,
  filterBar,
  go,
  listCases,
  pager,
  queueAddress,
} from "../navigation.js";
import { session } from "../session.js";
import { KINDS, stateBadge } from "../wording.js";

const PAGE_SIZE = 25;
const WATCH_MS = 10_000;
const NARROWING = ["kind", "outcome", "bank", "item", "policy", "uploader", "claim"];
const TABS = [
  [
    undefined,
    "Waiting",
    "Nothing is waiting",
    "Uploads that are flagged, or that could not be checked, will appear here.",
  ],
  ["appealed", "Appeals", "No appeals", "A case comes back here when its uploader appeals."],
  [
    "escalated",
    "Escalated",
    "Nothing is escalated",
    "Cases that reviewers pass on to an admin wait here.",
  ],
  [
    "closed",
    "Closed",
    "No closed cases yet",
    "Cases come here once they are confirmed or dismissed.",
  ],
];

export async function queuePage({ query, signal }) {
  const { after, ...filters } = query;
  const [page, counts, banks, policies] = await Promise.all([
    listCases(query, PAGE_SIZE, signal),
    get("v1/cases/counts", { signal }),
    getAll("v1/banks", { signal }),
    getAll("v1/policies", { signal }),
  ]);
  const next = () => attempt(() => openNext(filters));
  const headings = [
    "Upload",
    "Why",
    "Score",
    "State",
    query.state === "closed" ? "Closed" : "Opened",
  ];
  const list = table(
    "Cases",
    headings,
    page.results.map((one) => row(one, filters)),
  );
  list.classList.add("cases");
  addShortcuts("Queue", shortcuts(list, next), signal);
  if (!page.results.length) watchForCases(query, signal);

  const nextButton = el(
    "button.primary",
    { onclick: next, "aria-keyshortcuts": "N" },
    "Next case",
    hint("N"),
  );
  const content = [
    el(".heading", el("h1", "Queue"), nextButton),
    tabs(filters, counts),
    filterFields(query, banks, policies),
    query.item &&
      notice(
        "blue",
        ["Only cases about the item ", el("b", theirs(query.item)), "."],
        everyItem(filters),
      ),
    el(".card.flush", page.results.length ? list : nothing(query)),
    pager("#/", query, page.next),
  ];
  return { title: "Queue", content };
}

async function openNext(filters) {
  const found = await claimNext(filters);
  if (found) go(caseAddress(found.id, filters));
  else toast("No case here is free for you to decide.");
}

function tabs(filters, counts) {
  const tab = ([state, text]) => {
    const href = queueAddress({
      ...filters,
      state,
      outcome: null,
      claim: null,
      order: state === "closed" ? "newest" : null,
    });
    const number = state ? counts[state] : counts.open + counts.appealed + counts.escalated;
    const count = el("span.count", number.toLocaleString("en"));
    return el(
      "a",
      { href, "aria-current": state === filters.state ? "page" : null },
      text,
      " ",
      count,
    );
  };
  return el("nav.tabs", { "aria-label": "States" }, TABS.map(tab));
}

function filterFields(query, banks, policies) {
  const menu = (label, name, usual, choices) =>
    field(label, select({ name }, [["", usual], ...choices], query[name]));
  // A bank or a policy that has been removed still has its cases.
  const names = (all, chosen) =>
    [...new Set([...all.map(({ name }) => name), chosen])]
      .filter(Boolean)
      .map((name) => [name, name]);
  const flagging = banks.filter(({ purpose }) => purpose === "blocklist" || purpose === "rights");
  return filterBar(
    "#/",
    query,
    menu("Kind", "kind", "Any", Object.entries(KINDS)),
    menu("Bank", "bank", "Any", names(flagging, query.bank)),
    menu("Policy", "policy", "Any", names(policies, query.policy)),
    query.state === "closed"
      ? menu("Outcome", "outcome", "Any", [
          ["confirmed", "Confirmed"],
          ["dismissed", "Dismissed"],
        ])
      : menu("Claimed by", "claim", "Any", [
          ["mine", "Me"],
          ["free", "No one"],
        ]),
    field(
      "Uploader",
      el("input", {
        name: "uploader",
        type: "search",
        placeholder: "Exact id",
        value: query.uploader,
      }),
    ),
    menu("Order", "order", "Oldest first", [["newest", "Newest first"]]),
  );
}

const everyItem = (filters) =>
  el("a.button", { href: queueAddress({ ...filters, item: null }) }, "Show every item");

function row(one, filters) {
  const about = [
    `Case ${one.id}`,
    one.seconds > 0 && ` · ${clock(one.seconds)}`,
    one.uploader && [" · ", theirs(one.uploader)],
  ];
  const holder = one.claimed_by === session().name ? "you" : theirs(one.claimed_by ?? "");
  return [
    [
      el("a.title", { href: caseAddress(one.id, filters) }, theirs(one.name || one.check)),
      el("small", about),
    ],
    why(one),
    one.score !== null && el("span.score", one.score.toFixed(2)),
    [
      stateBadge(one),
      one.claimed_by && el("small.claim", icon("lock"), el("span", "With ", holder)),
    ],
    ago(one.closed ?? one.opened),
  ];
}

function why({ items, policies, error }) {
  const line = (tone, kind, text) =>
    el(".why", el(`i.dot.${tone}`), el("span", el("span.quiet", kind), " ", text));
  const names = (all) => all.map((name, place) => [place > 0 && ", ", theirs(name)]);
  return [
    items.length > 0 && line("red", "Copy of", names(items.map(({ item }) => item))),
    policies.length > 0 && line("violet", "Policy", names(policies)),
    error && line("amber", "Could not check:", theirs(error)),
  ];
}

function nothing(query) {
  const [, , title, text] = TABS.find(([state]) => state === query.state) ?? TABS[0];
  if (!query.after && !NARROWING.some((name) => query[name])) return empty("check", title, text);
  const clear = el("a.button", { href: queueAddress({ state: query.state }) }, "Clear the filters");
  return empty("search", "No case fits", "Try fewer filters, or another tab.", clear);
}

/** An empty list fills by itself. One with rows stays still, so that nothing moves under the hand. */
function watchForCases(query, signal) {
  const look = async () => {
    const page = await listCases(query, 1, signal).catch(() => null);
    if (page?.results.length && !document.activeElement.matches("input, select, dialog *"))
      go(location.hash || "#/");
  };
  const timer = setInterval(look, WATCH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

function shortcuts(list, next) {
  const move = (event) => {
    const links = [...list.querySelectorAll("a.title")];
    const place =
      links.indexOf(document.activeElement) + (event.key.toLowerCase() === "j" ? 1 : -1);
    links[Math.max(0, place)]?.focus();
  };
  return [
    [["n"], "Take the next case", next],
    [["j", "k"], "Move down or up the list", move],
    [["Enter"], "Open that case"],
    [["/"], "Go to the filters", () => document.querySelector(".filters select").focus()],
    [["r"], "Load the list again", () => go(location.hash || "#/")],
  ];
}
