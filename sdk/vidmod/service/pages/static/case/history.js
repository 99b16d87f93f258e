// What has happened to a case, and the facts of its upload.

import { el, facts, theirs } from "../kit/dom.js";
import { ago, clock, count, exactly } from "../kit/format.js";
import { deed } from "../wording.js";

const ROUTINE = ["case.viewed", "case.claimed", "case.released"];

/** Newest first. Viewings and claims are many, so they are folded away. */
export function history(one, isUnfolded) {
  const entries = [...one.history].reverse();
  const routine = entries.filter(({ action }) => ROUTINE.includes(action));
  const line = (entry) =>
    el(
      "li",
      el("p", el("b", theirs(entry.actor)), " ", deed(entry), " ", ago(entry.at)),
      entry.details.reason && el("blockquote", theirs(entry.details.reason)),
    );
  const summary = el("summary", count(routine.length, "viewing or claim", "viewings and claims"));
  return [
    el("ol.history", entries.filter((entry) => !routine.includes(entry)).map(line)),
    routine.length > 0 &&
      el("details", { open: isUnfolded }, summary, el("ol.history", routine.map(line))),
  ];
}

export function uploadFacts(one) {
  const kept = one.media_until ? ["Deleted ", ago(one.media_until)] : "Kept while the case is open";
  return facts([
    ["Uploader", one.uploader && theirs(one.uploader)],
    ["Sent by", theirs(one.submitter)],
    ["Their id", el("code", theirs(one.check))],
    [one.error ? "Read" : "Length", one.seconds > 0 && clock(one.seconds)],
    ["Checked", one.verdict.checked_at && exactly(one.verdict.checked_at)],
    ["File", one.has_media ? kept : "Deleted"],
    [
      "Appeal",
      one.appeal_until &&
        new Date(one.appeal_until) > Date.now() && ["Possible until ", exactly(one.appeal_until)],
    ],
    ["SHA-256", one.verdict.sha256 && el("code", one.verdict.sha256)],
  ]);
}
