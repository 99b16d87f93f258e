// The statement of reasons of a confirmed case, in the fields of the EU's Transparency Database.

import { get, withQuery } from "../api.js";
import { ask, openDialog } from "../kit/dialogs.js";
import { el, printable } from "../kit/dom.js";
import { field, select } from "../kit/forms.js";

const GROUNDS = [
  ["terms", "It breaks our terms"],
  ["illegal", "It is illegal"],
];
const MEASURES = [
  ["REMOVED", "Removed"],
  ["DISABLED", "Disabled"],
  ["DEMOTED", "Demoted"],
  ["AGE_RESTRICTED", "Restricted by age"],
  ["INTERACTION_RESTRICTED", "Interaction restricted"],
  ["LABELLED", "Labelled"],
].map(([code, text]) => [`DECISION_VISIBILITY_CONTENT_${code}`, text]);
const CONTENTS = [
  ["video", "A video"],
  ["image", "A picture"],
  ["audio", "Sound"],
];

export function askForStatement(claim) {
  const rule = el("input", { name: "rule", maxlength: 500, autocomplete: "off" });
  const onchange = (event) => (rule.required = event.target.value === "illegal");
  const category = el("input", {
    name: "category",
    pattern: "STATEMENT_CATEGORY_[A-Z_]+",
    autocomplete: "off",
  });
  ask({
    title: "Statement of reasons",
    explanation:
      "The decision in the fields of the EU's Transparency Database. It quotes the reason, so check that the reason names no person.",
    fields: [
      field("Ground", select({ name: "ground", onchange }, GROUNDS)),
      field("The clause or the law", rule),
      el(
        ".pair",
        field(
          "The upload is",
          select({ name: "content" }, CONTENTS, claim.case.seconds ? "video" : "image"),
        ),
        field("It was", select({ name: "visibility" }, MEASURES)),
      ),
      field(
        "Category",
        category,
        "Optional. One of the database's codes, which begin with STATEMENT_CATEGORY_.",
      ),
    ],
    action: "Make the statement",
    async submit(values) {
      const statement = await get(withQuery(`${claim.path}/statement`, values));
      return () => showStatement(claim.case.id, JSON.stringify(statement, null, 2));
    },
  });
}

function showStatement(id, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  const download = el(
    "a.button",
    { href, download: `statement-of-case-${id}.json`, autofocus: true },
    "Download as JSON",
  );
  const shown = el(
    "pre",
    { tabindex: 0, role: "region", "aria-label": "The statement" },
    printable(text),
  );
  const dialog = openDialog(`Statement of reasons for case ${id}`, shown, el(".buttons", download));
  dialog.classList.add("wide");
  dialog.addEventListener("close", () => URL.revokeObjectURL(href));
}
