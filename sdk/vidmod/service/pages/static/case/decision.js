// Confirming, dismissing or escalating a case, and what is shown in place of that when one cannot.

import { post } from "../api.js";
import { ask } from "../kit/dialogs.js";
import { el, fill, theirs } from "../kit/dom.js";
import { ago, capital } from "../kit/format.js";
import { field, form, segments, select } from "../kit/forms.js";
import { addShortcuts, hint } from "../kit/keys.js";
import { attempt, toast } from "../kit/states.js";
import { session } from "../session.js";
import { stateBadge } from "../wording.js";
import { askForStatement } from "./statement.js";

const DECISIONS = {
  confirm: {
    key: "C",
    title: "Confirm",
    done: "Confirmed",
    means: "The upload breaks the rules.",
    onAppeal: "The appeal is rejected, and the decision stands.",
  },
  dismiss: {
    key: "D",
    title: "Dismiss",
    done: "Dismissed",
    means: "The upload may stay.",
    onAppeal: "The appeal is upheld, and the upload may stay.",
  },
  escalate: {
    key: "E",
    title: "Escalate",
    done: "Escalated",
    means: "An admin will decide.",
    onAppeal: "An admin will decide the appeal.",
  },
};
const USUAL_REASONS = {
  confirm: {
    match: ["It is a copy of the item.", "It is an edited copy of the item."],
    label: ["It breaks the policy."],
    error: [
      "What can be seen of it breaks the rules.",
      "It cannot be checked, so it cannot be published.",
    ],
  },
  dismiss: {
    match: [
      "It only looks alike, and is no copy.",
      "The shared part is stock footage or an intro.",
      "It is quoted for news, review or parody.",
      "The uploader has the rights.",
    ],
    label: ["It does not show what the policy is about.", "Its context makes it acceptable."],
    error: ["What can be seen of it breaks no rule."],
  },
};
const ESCALATIONS = [
  "It needs a second opinion.",
  "It may be illegal.",
  "The rights are in dispute.",
];

// What has been typed outlasts a lost claim, and having to sign in again.
const drafts = new Map();

export class DecisionCard {
  element = el("section.card.decision", { "aria-label": "Decision" });
  #drawn;

  constructor(claim, onNext, signal) {
    Object.assign(this, { claim, onNext, draftKey: `${claim.case.id} ${session().name}` });
    const choose = (decision) => () => this.#choose(decision, true);
    const shortcuts = Object.entries(DECISIONS).map(([decision, { key, title }]) => [
      [key.toLowerCase()],
      `${title}, and type the reason`,
      choose(decision),
    ]);
    addShortcuts(
      "Decision",
      [...shortcuts, [["Ctrl", "Enter"], "Send it (⌘ Enter on a Mac)"]],
      signal,
    );
  }

  /** It is drawn again only if it would differ, so that renewing the claim disturbs no typing. */
  update() {
    const { claim } = this;
    const drawn = [
      claim.mayDecide,
      claim.case.version,
      claim.isAnothers && claim.case.claimed_by,
    ].join();
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const hadFocus = this.element.contains(document.activeElement);
    this.form = claim.mayDecide ? this.#form() : null;
    fill(this.element, el("h2", "Decision"), this.form ?? this.#standing());
    if (this.form) this.#choose(drafts.get(this.draftKey)?.decision, false);
    if (hadFocus) this.element.querySelector("button.primary, input")?.focus();
  }

  #form() {
    const offered = Object.entries(DECISIONS).filter(([decision]) => this.#offers(decision));
    const choices = offered.map(([decision, { key, title }]) => [decision, title, hint(key)]);
    const onchange = (event) => this.#choose(event.target.value, false);
    const value = drafts.get(this.draftKey)?.reason ?? "";
    this.reason = el(
      "textarea",
      { name: "reason", rows: 3, required: true, minlength: 3, maxlength: 2000 },
      value,
    );
    this.meaning = el("p.quiet.meaning", { "aria-live": "polite" });
    this.usual = el(".usual");
    this.submit = el("button.primary");
    const made = form(
      (values) => this.#send(values),
      segments("Outcome", { name: "decision", required: true, onchange }, choices),
      this.meaning,
      field("Reason", this.reason, "It is kept for good, so name no person."),
      this.usual,
      this.submit,
    );
    made.addEventListener("input", () => this.#saveDraft());
    return made;
  }

  #offers(decision) {
    return decision !== "escalate" || this.claim.case.state !== "escalated";
  }

  #choose(decision, movesFocus) {
    if (!this.form) return;
    if (!this.#offers(decision)) return this.#choose(this.form.elements.decision.value, false);
    const { kind, appeal } = this.claim.case;
    const chosen = DECISIONS[decision];
    this.form.elements.decision.value = decision;
    fill(this.meaning, chosen ? chosen[appeal ? "onAppeal" : "means"] : "Choose one, and say why.");
    fill(this.submit, chosen ? `${chosen.title} the case` : "Decide the case", hint("Ctrl ↵"));
    const reasons = chosen ? (USUAL_REASONS[decision]?.[kind] ?? ESCALATIONS) : [];
    const onchange = (event) => {
      this.reason.value = event.target.value;
      this.#saveDraft();
    };
    const choices = [["", "Or pick a usual reason…"], ...reasons.map((reason) => [reason, reason])];
    fill(
      this.usual,
      select({ "aria-label": "Usual reasons", disabled: !chosen, onchange }, choices),
    );
    this.#saveDraft();
    if (movesFocus) this.reason.focus();
  }

  #saveDraft() {
    const draft = { decision: this.form.elements.decision.value, reason: this.reason.value };
    if (draft.decision || draft.reason) drafts.set(this.draftKey, draft);
    else drafts.delete(this.draftKey);
  }

  async #send({ decision, reason }) {
    const { claim } = this;
    try {
      const decided = await post(`${claim.path}/decisions`, {
        decision,
        reason,
        version: claim.case.version,
      });
      drafts.delete(this.draftKey);
      toast(`${DECISIONS[decision].done} case ${decided.id}.`);
      claim.update(decided);
    } catch (error) {
      if (error.status === 409) {
        toast("Your decision was not saved, since the case has changed.");
        await claim.noteConflict();
      }
      throw error;
    }
  }

  /** Where the case stands, for someone who cannot decide it. */
  #standing() {
    const { claim } = this;
    const { state, outcome, decisions, barred, claimed_by: holder } = claim.case;
    const last = decisions.at(-1);
    const next = el(
      "button.primary",
      { onclick: this.onNext, "aria-keyshortcuts": "N" },
      "Next case",
      hint("N"),
    );
    const button = (text, act) => el("button", { onclick: () => attempt(act) }, text);
    if (state === "closed") {
      return [
        el(
          "p.outcome",
          stateBadge(claim.case),
          el(
            "span",
            "by ",
            el("b", theirs(last.reviewer)),
            last.on_appeal && " on appeal",
            ", ",
            ago(last.at),
          ),
        ),
        el("blockquote", theirs(last.reason)),
        el(
          ".buttons",
          next,
          outcome === "confirmed" && button("Statement of reasons", () => askForStatement(claim)),
          session().role === "admin" && button("Reopen", () => askToReopen(claim)),
        ),
      ];
    }
    if (barred)
      return [
        el("p.outcome", stateBadge(claim.case)),
        el("p", capital(barred)),
        el(".buttons", next),
      ];
    const tryAgain = async () => {
      await claim.take();
      if (claim.isAnothers) toast("It is still being reviewed.");
    };
    const take =
      session().role === "admin"
        ? button("Take it over", () => claim.takeOver())
        : button("Try to claim it", tryAgain);
    return [
      el(
        "p",
        el("b", theirs(holder)),
        " is reviewing this case. You can look, but only they can decide.",
      ),
      el(".buttons", next, take),
    ];
  }
}

function askToReopen(claim) {
  const reason = { name: "reason", rows: 3, required: true, minlength: 3, maxlength: 2000 };
  ask({
    title: "Reopen the case",
    explanation: "Its outcome is withdrawn, the platform is told, and it goes back to the queue.",
    fields: [field("Why", el("textarea", reason))],
    action: "Reopen it",
    async submit({ reason }) {
      claim.update(await post(`${claim.path}/reopen`, { reason, version: claim.case.version }));
      await claim.renew();
    },
  });
}
