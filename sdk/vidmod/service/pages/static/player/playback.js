// Playing the upload and the item in step, one part after another.

import { el, fill, printable } from "../kit/dom.js";
import { capital, clock } from "../kit/format.js";
import { NEARLY, PART_SECONDS, partAt, uploadAt } from "./parts.js";
import { Screen } from "./screen.js";

const SETTLE_MS = 150; // Parts that a reviewer only passes over are not fetched.
const TICK_MS = 40;
const SHORT_BY_SECONDS = 0.5; // A track that ends this much too early is remarked on.

export class Playback {
  screens = { upload: new Screen("upload", "Upload"), item: new Screen("item", "Item") };
  finding; // the match or label that is being looked at, if there is one
  part = null;
  seconds = 0; // on the clock of the part's side
  isPlaying = false;
  heard = null; // the side whose sound is on
  tracks = { picture: 0, sound: 0 }; // of the upload
  knownTracks = { picture: new Set([0]), sound: new Set([0]) };
  #turn = 0; // counts the loads, so that one that was overtaken can tell
  #isLoading = false;
  #timer;

  /** If `isCutShort`, the check stopped early, and the upload may be longer than `length`. */
  constructor({ clips, length, isCutShort, onChange, signal }) {
    Object.assign(this, { clips, isCutShort, onChange, checkedLength: length });
    this.uploadLength = length || (isCutShort ? PART_SECONDS : 0);
    signal.addEventListener("abort", () => {
      this.#turn++;
      this.pause();
      this.#each((screen) => screen.release());
    });
  }

  lengthOf(side) {
    if (side === "upload") return Math.max(this.uploadLength, this.finding?.end ?? 0);
    return Math.max(this.finding.item?.seconds ?? 0, this.finding.match.item_end);
  }

  select(finding) {
    this.finding = finding;
    this.tracks = { picture: 0, sound: 0 };
    if (finding) this.tracks[finding.medium === "sound" ? "sound" : "picture"] = finding.track;
    for (const medium in this.tracks) this.knownTracks[medium].add(this.tracks[medium]);
    if (this.heard === "item" && !finding?.match) this.heard = null;
    this.#each((screen) => screen.say("", "")); // The last finding's pictures must not pass for these.
    this.part = null;
    this.pause();
    this.seek("upload", finding?.start ?? 0);
  }

  /** A moment of the item that the upload shows brings the upload along. Elsewhere it plays alone. */
  seek(side, seconds) {
    const inUpload = side === "item" ? uploadAt(this.finding.match, seconds) : null;
    if (inUpload !== null) return this.seek("upload", inUpload);
    this.seconds = Math.max(0, Math.min(seconds, this.lengthOf(side)));
    const [before, part] = [this.part, this.#partAt(side, this.seconds)];
    const isSame = before && ["side", "start", "end"].every((key) => before[key] === part[key]);
    if (isSame) this.#follow();
    else this.#load(part);
  }

  step(seconds) {
    this.seek(this.part.side, this.seconds + seconds);
  }

  /** At the end of a finding, or of the file, it starts again. */
  play() {
    const { side, start, end, isInside } = this.part;
    const length = this.lengthOf(side);
    if (!length) return;
    this.isPlaying = true;
    const isAtEnd = this.seconds >= (isInside ? this.finding.end : length) - NEARLY;
    if (start === end && end < length) this.seek(side, end + 2 * NEARLY);
    else if (isAtEnd) this.seek(side, isInside && start < end ? this.finding.start : 0);
    this.#start();
  }

  pause() {
    this.isPlaying = false;
    this.#halt();
    this.#follow();
  }

  replay() {
    this.seek("upload", this.finding?.start ?? 0);
    this.play();
  }

  listenTo(side) {
    this.heard = side;
    this.#each((screen, its) => screen.video && (screen.video.muted = its !== side));
    if (side) this.reload();
    this.onChange();
  }

  setTrack(medium, track) {
    this.tracks[medium] = track;
    this.reload();
  }

  reload() {
    this.#load(this.part);
  }

  #partAt(side, seconds) {
    return partAt(side, seconds, this.lengthOf(side), this.finding);
  }

  /** Sound is fetched only if it is to be heard or compared, since it is slow to reach. */
  #sourceOf(side) {
    const { match, number, medium = "picture" } = this.finding ?? {};
    let { picture, sound } = this.tracks;
    if (side === "item")
      [picture, sound] = medium === "sound" ? [0, match.item_track] : [match.item_track, 0];
    const wantsSound = this.heard === side || medium !== "picture";
    return { match: number, track: picture, soundTrack: wantsSound ? sound : null };
  }

  #wanted(part) {
    return Object.entries(part.clips).map(([side, clip]) => [side, clip, this.#sourceOf(side)]);
  }

  async #load(part) {
    const [turn, wanted, isFirst] = [++this.#turn, this.#wanted(part), !this.part];
    [this.part, this.#isLoading] = [part, true];
    this.#halt();
    this.#each((screen, side) => screen.wait(side in part.clips));
    this.onChange();
    if (!wanted.every((one) => this.clips.has(...one))) {
      this.clips.cancel();
      if (!isFirst) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
      if (turn !== this.#turn) return;
    }
    const load = async (one) => {
      const { url, facts } = await this.clips.get(...one);
      return { video: await Screen.load(url), facts };
    };
    const outcomes = await Promise.allSettled(wanted.map(load));
    if (turn !== this.#turn) return;
    this.#isLoading = false;
    this.#each((screen, side) => {
      screen.wait(false);
      const place = wanted.findIndex(([its]) => its === side);
      if (place < 0) this.#showOutside(screen);
      else if (outcomes[place].reason) this.#showFailure(side, outcomes[place].reason);
      else this.#show(side, outcomes[place].value);
    });
    this.#follow();
    this.#start();
  }

  #show(side, { video, facts }) {
    const { finding, part } = this;
    const [screen, clip] = [this.screens[side], part.clips[side]];
    const isOnTrack = side === "item" || this.tracks.picture === finding?.track;
    const isOutlined = part.isInside && isOnTrack && finding.medium !== "sound";
    video.muted = this.heard !== side;
    screen.show(
      video,
      clip,
      facts,
      isOutlined && (side === "item" ? finding.match.item_region : finding.region),
    );
    fill(
      screen.note,
      printable(remark(facts, clip, this.heard === side, side === "upload" && this.isCutShort)),
    );
    if (side === "item") return;
    facts.tracks.forEach((track) => this.knownTracks.picture.add(track));
    facts.sound_tracks.forEach((track) => this.knownTracks.sound.add(track));
    if (!this.isCutShort) return;
    const reached = facts.goes_on
      ? Math.max(this.uploadLength, clip.end + PART_SECONDS)
      : facts.read_seconds;
    this.uploadLength = Math.max(this.checkedLength, reached);
  }

  #showOutside(screen) {
    if (!this.finding?.match) return screen.say("", "");
    const back = el(
      "button",
      { onclick: () => this.seek("upload", this.finding.start) },
      "Go to the match",
    );
    screen.say(
      "Outside the match",
      `The ${screen.title.toLowerCase()} plays along only at the matched seconds.`,
      back,
    );
  }

  #showFailure(side, error) {
    const screen = this.screens[side];
    if (side === "upload" && this.isCutShort && error.isFinal) {
      this.uploadLength = Math.max(this.checkedLength, this.part.start);
    }
    const retry = !error.isFinal && el("button", { onclick: () => this.reload() }, "Try again");
    screen.say(`The ${screen.title.toLowerCase()} cannot be shown`, capital(error.message), retry);
  }

  /** The screen that sets the pace: the one that is heard, since a jump in sound is noticed. */
  get #leader() {
    const sides = [this.heard, "upload", "item"];
    return sides.map((side) => this.screens[side]).find((screen) => screen?.clip?.rate);
  }

  #start() {
    if (!this.isPlaying || this.#isLoading) return this.onChange();
    if (!this.#leader) return this.pause();
    const refused = (error) => error.name === "NotAllowedError" && this.pause();
    this.#each((screen) => screen.clip?.rate && screen.video.play().catch(refused));
    clearInterval(this.#timer);
    this.#timer = setInterval(() => this.#tick(), TICK_MS);
    const next = this.#nextPart();
    if (next) this.#wanted(next).forEach((one) => this.clips.get(...one));
    this.onChange();
  }

  #halt() {
    clearInterval(this.#timer);
    this.#each((screen) => screen.video?.pause());
  }

  #tick() {
    const { video, clip } = this.#leader;
    const end = Math.min(this.part.end, this.lengthOf(this.part.side));
    this.seconds = video.ended
      ? end
      : Math.min(end, this.part.start + video.currentTime / clip.rate);
    if (this.seconds < end) return this.#follow();
    const next = this.#nextPart();
    if (next) this.#load(next);
    else this.pause();
  }

  /** Playing stops at the end of a finding, so that both sides stay in view. */
  #nextPart() {
    const { side, end, isInside } = this.part;
    const stop = isInside ? this.finding.end : this.lengthOf(side);
    if (end >= stop - 2 * NEARLY) return null;
    const isFindingNext = side === "upload" && !isInside && end === this.finding?.start;
    const isMoment = this.finding?.start === this.finding?.end;
    return this.#partAt(side, isFindingNext && !isMoment ? end : end + 2 * NEARLY);
  }

  #follow() {
    if (!this.part) return;
    if (!this.#isLoading)
      this.#each((screen) => screen.follow(Math.max(0, this.seconds - this.part.start)));
    this.onChange();
  }

  #each(act) {
    for (const [side, screen] of Object.entries(this.screens)) act(screen, side);
  }
}

/** What a reviewer should know about a preview, lest they take it for the whole truth. */
function remark(facts, clip, isHeard, isCutShort) {
  if (facts.thumbnails_because)
    return `These are its thumbnails, since ${facts.thumbnails_because}`;
  const endsEarly = !facts.goes_on && facts.read_seconds < clip.end - SHORT_BY_SECONDS;
  const endsHere = isCutShort && !facts.goes_on;
  if (facts.damage && endsHere) return `It can be read up to ${clock(facts.read_seconds)}.`;
  if (facts.damage) return `Not all of it can be read: ${facts.damage}`;
  if (isHeard && !facts.loudness) return "It has no sound here.";
  return endsEarly && !isCutShort ? `This track ends at ${clock(facts.read_seconds)}.` : "";
}
