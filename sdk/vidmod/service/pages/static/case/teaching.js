// Teaching the store from a case, so that it flags the next upload rightly.

import { getAll, post } from "../api.js";
import { ask } from "../kit/dialogs.js";
import { el, theirs } from "../kit/dom.js";
import { span } from "../kit/format.js";
import { field, select } from "../kit/forms.js";
import { addShortcuts, hint } from "../kit/keys.js";
import { attempt, toast } from "../kit/states.js";

// The service's names for the lessons, in their order on the card.
const ACTIONS = ["bank", "allow", "exclude", "example", "counter_example"];

/** `current` gives the finding that is selected. `onExcluded` is called once an item has changed. */
export function teachingCard(claim, current, onExcluded, signal) {
  const act = async (values) => claim.update(await post(`${claim.path}/actions`, values));
  const needsFile = () => claim.case.has_media;
  const lessons = [
    ["Bank the upload", "Flag its copies from now on", needsFile, () => bank(claim.case, act)],
    ["Allow the upload", "Clear its footage from now on", needsFile, () => allow(claim.case, act)],
    [
      "Exclude this stretch",
      "That part of the item flags nothing",
      () => current()?.item,
      () => exclude(current(), act, onExcluded),
    ],
    [
      "Use as an example",
      "A policy flags more like it",
      needsFile,
      () => example("example", claim.case, current(), act),
    ],
    [
      "Use as a counter-example",
      "A policy flags less like it",
      needsFile,
      () => example("counter_example", claim.case, current(), act),
    ],
  ];
  const buttons = lessons.map(([title, effect, , open], place) => {
    const attributes = { onclick: () => attempt(open), "aria-keyshortcuts": place + 1 };
    return el(
      "button.lesson",
      attributes,
      el("span.what", el("b", title), el("small", effect)),
      hint(place + 1),
    );
  });
  addShortcuts(
    "Teaching the store",
    lessons.map(([title], place) => [[`${place + 1}`], title, () => buttons[place].click()]),
    signal,
  );
  const why = el("p.quiet");
  const element = el(
    "section.card",
    { "aria-label": "Teach the store" },
    el("h2", "Teach the store"),
    why,
    el(".lessons", buttons),
  );

  function update() {
    const { actions, has_media: hasFile } = claim.case;
    const mayAct = actions.length > 0;
    lessons.forEach(([, , isPossible], place) => {
      buttons[place].disabled = !(actions.includes(ACTIONS[place]) && isPossible());
    });
    const lacksFile = hasFile
      ? ""
      : "The upload's file has been deleted, so it cannot be banked or used as an example.";
    why.textContent = mayAct
      ? lacksFile
      : "This is for whoever holds the case or has just decided it, and for admins.";
  }
  return { element, update };
}

async function bankFields(one, purposes, usualName) {
  const names = (await getAll("v1/banks"))
    .filter(({ purpose }) => purposes.includes(purpose))
    .map(({ name }) => name);
  const value = names.length > 1 ? "" : (names[0] ?? usualName);
  return [
    field(
      "Bank",
      el("input", { name: "bank", list: "banks", required: true, autocomplete: "off", value }),
      "Pick one, or type a new name to make a bank.",
    ),
    el(
      "datalist",
      { id: "banks" },
      names.map((value) => el("option", { value })),
    ),
    field(
      "Id of the new item",
      el("input", { name: "id", required: true, autocomplete: "off", value: `case-${one.id}` }),
    ),
    keepFile(
      "Keep the file, so that later cases can play it. Otherwise only its features are kept.",
    ),
  ];
}

const keepFile = (text) =>
  el("label.check", el("input", { type: "checkbox", name: "keep_file" }), text);

async function bank(one, act) {
  ask({
    title: "Bank the upload",
    explanation: "Later uploads that copy any part of it will be flagged.",
    fields: await bankFields(one, ["blocklist", "rights"], "default"),
    action: "Bank it",
    async submit({ bank, id, keep_file }) {
      await act({ action: "bank", bank, id, keep_file: Boolean(keep_file) });
      toast("Banked in ", theirs(bank), ".");
    },
  });
}

async function allow(one, act) {
  ask({
    title: "Allow the upload",
    explanation:
      "It goes into an allow-list, and its footage will no longer be flagged as a copy, whoever uploads it.",
    fields: await bankFields(one, ["allowlist"], "allowed"),
    action: "Allow it",
    async submit({ bank, id, keep_file }) {
      await act({ action: "allow", bank, id, keep_file: Boolean(keep_file) });
      toast("Allowed, in ", theirs(bank), ".");
    },
  });
}

function secondsFields(start, end) {
  const input = (name, value) =>
    el("input", { name, type: "number", min: 0, step: "any", required: true, value });
  return el(
    ".pair",
    field("From second", input("start", start)),
    field("To second", input("end", end)),
  );
}

function exclude({ match, number }, act, onExcluded) {
  ask({
    title: "Exclude this stretch",
    explanation: [
      match.medium === "both" ? "These seconds of " : `The ${match.medium} in these seconds of `,
      el("b", theirs(match.item)),
      " will flag nothing, in any upload. Use it for an intro, a logo or stock footage.",
    ],
    fields: [
      secondsFields(match.item_start, match.item_end),
      field(
        "Reason",
        el("input", { name: "reason", maxlength: 200, autocomplete: "off" }),
        "Later verdicts show it, also to the platform. Name no person.",
      ),
    ],
    action: "Exclude it",
    async submit({ start, end, reason }) {
      await act({
        action: "exclude",
        match: number,
        start: Number(start),
        end: Number(end),
        reason,
      });
      toast(`Excluded ${span(Number(start), Number(end))} of `, theirs(match.item), ".");
      await onExcluded();
    },
  });
}

async function example(action, one, finding, act) {
  const names = (await getAll("v1/policies")).map(({ name }) => [name, name]);
  if (!names.length)
    return toast("The store has no policy yet. An admin makes one with “vidmod policy set”.");
  const noun = action === "example" ? "an example" : "a counter-example";
  const [start, end] =
    finding && finding.end > finding.start ? [finding.start, finding.end] : [0, one.seconds];
  ask({
    title: `Use as ${noun}`,
    explanation: `The policy will flag ${action === "example" ? "more" : "fewer"} uploads that look like this.`,
    fields: [
      field("Policy", select({ name: "policy" }, names, finding?.label?.policy)),
      end > 0 && secondsFields(start, end),
      keepFile("Keep the file, so that the store can read it again after a change of models."),
    ],
    action: "Add it",
    async submit({ policy, start = 0, end, keep_file }) {
      await act({
        action,
        policy,
        start: Number(start),
        end: end ? Number(end) : null,
        keep_file: Boolean(keep_file),
      });
      toast(`Added as ${noun} of `, theirs(policy), ".");
    },
  });
}
