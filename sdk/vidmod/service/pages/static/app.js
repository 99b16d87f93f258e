// The frame around every page, and the choice of page by the address.

import { remove } from "./api.js";
import { closeDialogs } from "./kit/dialogs.js";
import { el, fill, theirs } from "./kit/dom.js";
import { icon } from "./kit/icons.js";
import { addShortcuts, showHelp } from "./kit/keys.js";
import { empty, failure, loading } from "./kit/states.js";
import { onSessionChange, session, setSession } from "./session.js";
import { auditPage } from "./views/audit.js";
import { casePage } from "./views/case.js";
import { dismissalsPage } from "./views/dismissals.js";
import { queuePage } from "./views/queue.js";
import { signInPage } from "./views/sign-in.js";

// A page is given its `query`, the `id` in its path, and a `signal` that is aborted when it is left.
// It resolves to its `title` and its `content`.
const ROUTES = [
  [/^\/?$/, queuePage, "#/"],
  [/^\/cases\/(\d{1,9})$/, casePage, "#/"],
  [/^\/dismissals$/, dismissalsPage, "#/dismissals"],
  [/^\/audit$/, auditPage, "#/audit"],
];
const SECTIONS = [
  ["#/", "Queue", "review"],
  ["#/dismissals", "Dismissals", "admin"],
  ["#/audit", "Audit trail", "admin"],
];

const main = document.getElementById("main");
let leaving = new AbortController();
let shownPath;

async function show(whySignedOut) {
  leaving.abort();
  leaving = new AbortController();
  closeDialogs();
  const { signal } = leaving;
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const [pattern, page, section] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [
    /^/,
    missingPage,
  ];
  const query = Object.fromEntries(new URLSearchParams(search));
  drawBar(section);

  // When only the filters change, the old list stays until the new one is there, and keeps the focus.
  const [isSamePage, focused] = [session() && path === shownPath, document.activeElement?.name];
  shownPath = session() ? path : undefined;
  main.setAttribute("aria-busy", true);
  if (!isSamePage) fill(main, loading());
  let shown;
  try {
    shown = session()
      ? await page({ query, id: path.match(pattern)[1], signal })
      : signInPage(whySignedOut);
  } catch (error) {
    shown = { title: "Problem", content: failure(error, () => show()) };
  }
  if (signal.aborted) return;
  main.removeAttribute("aria-busy");
  fill(main, shown.content);
  if (!main.querySelector("h1")) main.prepend(el("h1.unseen", shown.title));
  document.title = `${shown.title} · vidmod review`;
  const again = isSamePage && focused && main.querySelector(`[name="${focused}"]`);
  (again || main.querySelector("[autofocus]") || main).focus({ preventScroll: true });
  if (!again) window.scrollTo(0, 0);
}

function missingPage() {
  const back = el("a.button", { href: "#/" }, "Back to the queue");
  return {
    title: "Not found",
    content: empty("search", "Not found", "There is no page at this address.", back),
  };
}

function drawBar(current) {
  const who = session();
  const link = ([href, text]) =>
    el("a", { href, "aria-current": href === current ? "page" : null }, text);
  const sections = SECTIONS.filter(([, , role]) => role === "review" || who?.role === role);
  const help = {
    "aria-label": "Keyboard shortcuts",
    title: "Keyboard shortcuts (?)",
    onclick: showHelp,
  };
  fill(
    document.getElementById("bar"),
    who && [
      el("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
      el("span.brand", el("img", { src: "static/logo.svg", alt: "" }), "vidmod"),
      el("nav", { "aria-label": "Sections" }, sections.map(link)),
      el("button.plain", help, icon("keyboard")),
      el("span.who", theirs(who.name), el("small", who.role === "admin" ? "Admin" : "Reviewer")),
      el("button", { onclick: signOut }, "Sign out"),
    ],
  );
}

/** This browser forgets the key even if the service cannot be told. */
async function signOut() {
  const letGo = new CustomEvent("signout", { detail: [] }); // Listeners add what must finish first.
  window.dispatchEvent(letGo);
  await Promise.allSettled(letGo.detail);
  await remove("v1/session").catch(() => {});
  setSession(null);
}

addShortcuts("Everywhere", [
  [["?"], "Show this sheet", showHelp],
  [["Escape"], "Close a dialog, or leave a field"],
]);
onSessionChange(show);
window.addEventListener("hashchange", () => show());
window.addEventListener("reload", () => show());
show();
