// Cutting a file into the short parts that are previewed, and pairing the upload's with the item's.
//
// A part has the `side` whose clock it follows, a `start` and an `end` on that clock, and a clip
// for each side that it shows. A clip is a `start` and an `end` in one file, and the `rate` at which
// it must play to keep in step. A rate of 0 holds one picture.

export const PART_SECONDS = 8;
const LONGEST_CLIP_SECONDS = 16;
const SLOWEST_RATE = 1 / 16; // Browsers play no slower.
export const NEARLY = 0.001;

export const isBackwards = (match) => match.evidence.speed < 0;

/** Item seconds for each second of the upload, or 0 if either side stands still. */
export function rateOf(match) {
  const rate = (match.item_end - match.item_start) / (match.query_end - match.query_start);
  return Number.isFinite(rate) && rate >= SLOWEST_RATE ? rate : 0;
}

/** The moment of the item that a moment of the upload shows. */
export function itemAt(match, seconds) {
  if (!rateOf(match)) return (match.item_start + match.item_end) / 2;
  const advance = (seconds - match.query_start) * rateOf(match);
  return isBackwards(match) ? match.item_end - advance : match.item_start + advance;
}

/** The moment of the upload that shows a moment of the item, or null if none does. */
export function uploadAt(match, seconds) {
  if (!rateOf(match) || seconds < match.item_start || seconds > match.item_end) return null;
  const advance = isBackwards(match) ? match.item_end - seconds : seconds - match.item_start;
  return match.query_start + advance / rateOf(match);
}

/** The part that holds a moment of one side, which lasts `length`. `finding` may be undefined. */
export function partAt(side, seconds, length, finding) {
  if (side === "item" || !finding) return alone(side, seconds, 0, length);
  if (seconds < finding.start - NEARLY) return alone(side, seconds, 0, finding.start);
  if (seconds > finding.end + NEARLY) return alone(side, seconds, finding.end, length);

  const { match } = finding;
  const lasts = finding.end - finding.start;
  const longest = Math.min(PART_SECONDS, LONGEST_CLIP_SECONDS / (match ? rateOf(match) : 1));
  // A match of a little over one part's length is better seen whole.
  const step =
    lasts / Math.max(1, Math.ceil(lasts / longest - (longest === PART_SECONDS ? 0.1 : 0)));
  const part = { ...alone(side, seconds, finding.start, finding.end, step), isInside: true };
  if (match) {
    const ends = [itemAt(match, part.start), itemAt(match, part.end)];
    const [start, end] = [Math.min(...ends), Math.max(...ends)];
    part.clips.item = { start, end, rate: rateOf(match), backwards: isBackwards(match) };
  }
  return part;
}

function alone(side, seconds, from, to, step = PART_SECONDS) {
  const within = Math.max(0, Math.min(seconds, to - NEARLY) - from);
  const start = from + (step ? Math.floor(within / step) * step : 0);
  const end = Math.max(start, Math.min(to, start + step));
  const clip = { start, end, rate: end > start ? 1 : 0, backwards: false };
  return { side, start, end, isInside: false, clips: { [side]: clip } };
}
