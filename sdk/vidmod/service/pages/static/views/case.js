// One case: the player, the evidence, and what a reviewer can do about it.

import { get } from "../api.js";
import { Claim } from "../case/claim.js";
import { DecisionCard } from "../case/decision.js";
import { evidence } from "../case/evidence.js";
import { findingList, findingsOf } from "../case/findings.js";
import { history, uploadFacts } from "../case/history.js";
import { teachingCard } from "../case/teaching.js";
import { card, el, fill, theirs } from "../kit/dom.js";
import { ago, capital, clock } from "../kit/format.js";
import { icon } from "../kit/icons.js";
import { addShortcuts, hint } from "../kit/keys.js";
import { attempt, notice, toast } from "../kit/states.js";
import { caseAddress, claimNext, go, queueAddress } from "../navigation.js";
import { Viewer } from "../player/viewer.js";
import { KINDS, stateBadge } from "../wording.js";

export async function casePage({ id, query, signal }) {
  const claim = new Claim(id, signal);
  await claim.begin();
  signal.throwIfAborted();
  return { title: `Case ${id}`, content: new CaseView(claim, query, signal).element };
}

class CaseView {
  current; // the finding that is selected
  #notices = ""; // what they were last drawn for

  constructor(claim, filters, signal) {
    const { id, name, check, verdict } = claim.case;
    const [findings, onSelect] = [findingsOf(verdict), (finding) => this.#select(finding)];
    Object.assign(this, { claim, filters, signal, findings, name: name || check });
    const next = () => attempt(() => this.#openNext());

    // The help sheet lists the last group first.
    this.teaching = teachingCard(
      claim,
      () => this.current,
      () => this.#lookUpItem(this.current),
      signal,
    );
    addShortcuts("Case", this.#shortcuts(next), signal);
    this.decision = new DecisionCard(claim, next, signal);
    this.viewer = new Viewer({ caseId: id, name: this.name, verdict, findings, onSelect, signal });
    this.list = findingList(findings, onSelect);
    [this.about, this.evidence, this.history, this.facts] = [
      el("p.about"),
      el("div"),
      el("div"),
      el("div"),
    ];
    this.notices = el(".notices", { role: "status" });

    const found =
      findings.length > 0 &&
      card("Evidence", el(".evidence", findings.length > 1 && this.list.element, this.evidence));
    const records = el(
      ".halves.records",
      card("History", this.history),
      card("Upload", this.facts),
    );
    const side = el(".side", this.decision.element, this.teaching.element);
    this.element = [
      this.#heading(next),
      this.notices,
      el(".case", el(".looking", this.viewer.element, found), side, records),
    ];
    claim.onChange = () => this.#update();
    this.#update();
    this.#select(findings[0]);
  }

  #heading(next) {
    const back = {
      href: queueAddress(this.filters),
      "aria-label": "Back to the queue",
      title: "Back to the queue (Q)",
    };
    this.skip = el("button", { onclick: next, "aria-keyshortcuts": "N" }, "Skip", hint("N"));
    return el(
      ".heading",
      el("a.button.back", back, icon("back")),
      el(".naming", el("h1", theirs(this.name)), this.about),
      this.skip,
    );
  }

  #shortcuts(next) {
    const move = (event) => {
      const { findings } = this;
      const step = event.key.toLowerCase() === "j" ? 1 : findings.length - 1;
      if (findings.length)
        this.#select(findings[(findings.indexOf(this.current) + step) % findings.length]);
    };
    return [
      [["j", "k"], "The next or the previous match or label", move],
      [["n"], "Go on to the next case", next],
      [["q"], "Back to the queue", () => go(queueAddress(this.filters))],
    ];
  }

  #select(finding) {
    this.current = finding;
    this.list.mark(finding);
    this.viewer.show(finding);
    this.#explain();
    if (finding?.match && finding.item === undefined) attempt(() => this.#lookUpItem(finding));
  }

  #explain() {
    fill(this.evidence, this.current && evidence(this.current, this.claim.case.verdict));
    this.teaching.update();
  }

  async #lookUpItem({ match: { bank, item: id } }) {
    const path = `v1/banks/${encodeURIComponent(bank)}/items/${encodeURIComponent(id)}`;
    const item = await get(path, { signal: this.signal }).catch((error) => {
      if (error.status === 404) return null;
      throw error;
    });
    for (const finding of this.findings) {
      if (finding.match?.bank === bank && finding.match.item === id) finding.item = item;
    }
    this.viewer.refresh();
    this.#explain();
  }

  #update() {
    const { case: one, wasLost, isOffline, mayDecide } = this.claim;
    fill(
      this.about,
      stateBadge(one),
      el("span", `Case ${one.id} · ${KINDS[one.kind]} · `, ago(one.opened)),
    );
    this.skip.hidden = !mayDecide;
    this.decision.update();
    this.teaching.update();
    fill(this.facts, uploadFacts(one));
    if (!this.history.contains(document.activeElement)) {
      fill(this.history, history(one, this.history.querySelector("details")?.open));
    }
    // A screen reader reads the notices out whenever they are drawn.
    const notices = [one.version, wasLost, isOffline].join();
    if (notices !== this.#notices) fill(this.notices, noticesOf(this.claim));
    this.#notices = notices;
  }

  async #openNext() {
    const { id } = this.claim.case;
    // Only a skip passes over older cases. Among those are the appeals, which keep their numbers.
    const after = this.claim.mayDecide ? id : undefined;
    await this.claim.release();
    const found = await claimNext(this.filters, after);
    if (found && found.id !== id) return go(caseAddress(found.id, this.filters));
    toast("No other case is free for you to decide.");
    if (found) this.claim.update(found);
    else go(queueAddress(this.filters));
  }
}

function noticesOf({ case: one, wasLost, isOffline }) {
  const last = one.decisions.at(-1);
  const appealed = one.decisions.findLast((decision) => !decision.on_appeal);
  const quoting = (tone, opening, words, ending) =>
    notice(tone, [opening, " ", el("q", theirs(words)), ending]);
  const taker = one.claimed_by ?? last?.reviewer;
  const checked =
    one.seconds > 0
      ? `It could be checked only up to ${clock(one.seconds)}.`
      : "It could not be checked.";
  return [
    isOffline &&
      notice("amber", [
        el("b", "The service cannot be reached."),
        " What you have typed is kept, and this page will try again.",
      ]),
    wasLost &&
      notice("amber", [
        el("b", "You no longer hold this case."),
        taker && [" ", theirs(taker), one.claimed_by ? " has taken it." : " has decided it."],
      ]),
    one.error &&
      notice("amber", [
        el("b", checked),
        " ",
        theirs(capital(one.error)),
        " What was not read may hold anything.",
      ]),
    one.appeal &&
      quoting(
        "violet",
        el("b", "The uploader appealed ", ago(one.appeal.at), ":"),
        one.appeal.statement,
        appealed &&
          el(
            "small",
            theirs(appealed.reviewer),
            " had confirmed it: ",
            el("q", theirs(appealed.reason)),
          ),
      ),
    one.state === "escalated" &&
      last &&
      quoting("amber", el("b", theirs(last.reviewer), " escalated it:"), last.reason),
  ];
}
