// What a match or a label rests on, in plain words.

import { el, facts, printable, theirs } from "../kit/dom.js";
import { capital, clock, percent, span } from "../kit/format.js";
import { isBackwards, rateOf } from "../player/parts.js";

const PURPOSES = {
  blocklist: "the blocklist",
  rights: "the rights catalogue",
  allowlist: "the allow-list",
  library: "the library",
};
const READERS = { codes: "Read from a code", screen: "Read on screen", speech: "Heard in speech" };
const NOTICEABLE = 0.04; // A speed or a pitch that is nearer to 1 than this is called unchanged.

export function evidence(finding, verdict) {
  const { match, label } = finding;
  const sentences = match ? aboutMatch(finding, verdict) : aboutLabel(label);
  const metadata = Object.entries(match?.metadata ?? {});
  const figures = Object.entries(match?.evidence ?? {});
  const figure = ([name, value]) => [theirs(name.replaceAll("_", " ")), value.toFixed(2)];
  return [
    el("p.lead", match ? copying(match) : breaking(label)),
    label?.text &&
      el(
        "figure.read",
        el("figcaption", READERS[label.labeller] ?? "What was found"),
        el("blockquote", theirs(label.text)),
      ),
    el(
      "ul.sentences",
      [scoring(match ?? label), ...sentences].filter(Boolean).map((sentence) => el("li", sentence)),
    ),
    metadata.length > 0 && [
      el("h3", "About the item"),
      facts(metadata.map(([name, value]) => [theirs(name), theirs(value)])),
    ],
    figures.length > 0 &&
      el("details.figures", el("summary", "The matcher's figures"), facts(figures.map(figure))),
  ];
}

function copying(match) {
  const what = {
    picture: "shows",
    sound: "has the sound of",
    both: "has the pictures and sound of",
  }[match.medium];
  const of = match.item_end > 0 ? `${span(match.item_start, match.item_end)} of ` : "";
  const bank = [PURPOSES[match.purpose], " ", el("b", theirs(match.bank))];
  return [
    `${when(match.query_start, match.query_end)} ${what} ${of}`,
    el("b", theirs(match.item)),
    ", from ",
    bank,
    ".",
  ];
}

function breaking(label) {
  const verb = label.flagged ? "was flagged by" : "comes nearest to";
  return [
    `${when(label.start, label.end)} ${verb} the policy `,
    el("b", theirs(label.policy)),
    ".",
  ];
}

const when = (start, end) => (end > 0 ? `At ${span(start, end)}, the upload` : "The upload");

function scoring({ score, threshold, flagged, suppressed }) {
  const scored = `It scores ${score.toFixed(2)}${threshold ? `, where ${threshold.toFixed(2)} is enough to flag` : ""}.`;
  if (suppressed)
    return `${scored} It is not flagged: ${printable(suppressed)}`.replace(/\.?$/, ".");
  return flagged ? scored : `${scored} It is not flagged.`;
}

function aboutMatch({ match, item }, verdict) {
  const lasts = match.query_end - match.query_start;
  const share = (seconds, whole) => percent(Math.min(1, seconds / whole));
  const ofItem = item?.seconds
    ? `, and ${share(match.item_end - match.item_start, item.seconds)} of the item`
    : "";
  return [
    lasts > 0 &&
      verdict.seconds > 0 &&
      `It lasts ${lasts.toFixed(1)} s: ${share(lasts, verdict.seconds)} of the upload${ofItem}.`,
    ...(match.medium === "sound"
      ? ["Only the sound matches. The pictures, if there are any, may be unrelated."]
      : aboutPictures(match)),
    pace(match),
    pitch(match.evidence),
    onTrack(match.query_track, match.medium),
    match.item_track > 0 && `It copies track ${match.item_track} of the item.`,
    item === null && "The item has been removed since the check.",
    item && !item.enabled && "The item has been disabled since the check.",
  ];
}

function aboutPictures(match) {
  const { motion, covered, reframed, hashes } = match.evidence;
  const moves = rateOf(match) > 0 && motion !== undefined;
  const [inUpload, ofItem] = [area(match.query_region), area(match.item_region)];
  return [
    moves && motion >= 0.5 && "The two move alike, frame by frame. A lookalike seldom does.",
    moves &&
      motion < 0.2 &&
      "Little of their movement agrees, so the match rests on how they look. Check that it is the same recording, and not just the same scene.",
    inUpload < 0.85 &&
      `The copy fills ${percent(inUpload)} of the upload's picture. It is outlined.`,
    ofItem < 0.85 && `It is cropped to ${percent(ofItem)} of the item's picture.`,
    covered >= 0.15 && `About ${percent(covered)} of the copy is covered or altered.`,
    reframed >= 0.2 &&
      "The copy moves about or zooms. The outline shows where it is halfway through.",
    hashes !== undefined && "It was found by a list of hashes, which holds no pictures to compare.",
  ];
}

function pace(match) {
  const speed = match.evidence.speed ?? match.evidence.tempo;
  if (speed === undefined || match.query_end === match.query_start || !match.item_end) return null;
  if (Math.abs(speed) < 0.1)
    return `The upload holds one frame of the item, from ${clock(match.item_start)}.`;
  const isChanged = Math.abs(Math.abs(speed) - 1) > NOTICEABLE;
  if (!isChanged && !isBackwards(match)) return null;
  const how = [
    isBackwards(match) && "backwards",
    isChanged && `at ${Number(Math.abs(speed).toFixed(2))}× the item's speed`,
  ];
  return `The upload plays it ${how.filter(Boolean).join(", ")}. The player does the same with the item, to keep them in step.`;
}

function pitch({ pitch = 1 }) {
  const semitones = Math.abs(12 * Math.log2(pitch)).toFixed(1);
  return (
    Math.abs(pitch - 1) > NOTICEABLE &&
    `Its pitch is ${semitones} semitones ${pitch > 1 ? "higher" : "lower"} than the item's.`
  );
}

function aboutLabel(label) {
  const share = area(label.region);
  return [
    label.medium === "sound" && "It is in the sound. Choose “Hear upload” to listen.",
    share < 0.85 && "The part of the picture is outlined.",
    onTrack(label.track, label.medium),
  ];
}

function onTrack(track, medium) {
  const kind = medium === "sound" ? "sound" : "picture";
  return (
    track > 0 &&
    capital(`it is in ${kind} track ${track} of the upload, which some players leave out.`)
  );
}

const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
