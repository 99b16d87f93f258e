// A verdict's matches and labels as one list, in which the reviewer picks what to look at.

import { badge, el, theirs } from "../kit/dom.js";
import { span } from "../kit/format.js";

const MEDIA = { picture: "Pictures", sound: "Sound", both: "Pictures and sound" };

/**
 * The flagged findings first, in order of time. A finding's `number` is its place among the verdict's
 * matches or labels. Once it has been looked up, a match's has its `item`, or null if that is gone.
 */
export function findingsOf(verdict) {
  const matches = verdict.matches.map((match, number) => ({
    match,
    number,
    title: match.item,
    start: match.query_start,
    end: match.query_end,
    region: match.query_region,
    track: match.query_track,
    tone: match.flagged ? "red" : "grey",
    ...shared(match),
  }));
  const labels = verdict.labels.map((label, number) => ({
    label,
    number,
    title: label.policy,
    start: label.start,
    end: label.end,
    region: label.region,
    track: label.track,
    tone: label.flagged ? "violet" : "grey",
    ...shared(label),
  }));
  return [...matches, ...labels].sort(
    (one, other) => other.flagged - one.flagged || one.start - other.start,
  );
}

const shared = ({ flagged, score, medium }) => ({ flagged, score, medium });

export function findingList(findings, onSelect) {
  const row = (finding, place) => {
    const kind = finding.match ? MEDIA[finding.medium] : "Policy";
    return el(
      "button.finding",
      { "aria-current": false, onclick: () => onSelect(finding) },
      el(`span.number.${finding.tone}`, place + 1),
      el(
        "span.what",
        el("b", theirs(finding.title)),
        el("small", `${kind} · ${span(finding.start, finding.end)}`),
      ),
      finding.flagged
        ? el("span.score", el("span.unseen", "Score "), finding.score.toFixed(2))
        : badge("Not flagged"),
    );
  };
  const rows = findings.map(row);
  return {
    element: el(
      "ol.findings",
      rows.map((button) => el("li", button)),
    ),
    mark: (current) =>
      rows.forEach((button, place) =>
        button.setAttribute("aria-current", findings[place] === current),
      ),
  };
}
