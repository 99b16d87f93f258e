// The player as a reviewer sees it: two screens, the controls, and two timelines.

import { el, fill, printable, theirs } from "../kit/dom.js";
import { segments, select } from "../kit/forms.js";
import { icon } from "../kit/icons.js";
import { addShortcuts, hint } from "../kit/keys.js";
import { prefer, prefers } from "../kit/preferences.js";
import { Clips } from "./clips.js";
import { itemAt } from "./parts.js";
import { Playback } from "./playback.js";
import { stepOf, Timeline } from "./timeline.js";

const FRAME_SECONDS = 0.05;

export class Viewer {
  #drawn = ""; // what the timelines and the track menus were last drawn for

  /** `onSelect` is called with the finding whose mark is clicked. */
  constructor({ caseId, name, verdict, findings, onSelect, signal }) {
    Object.assign(this, { findings, onSelect });
    const playback = (this.playback = new Playback({
      clips: new Clips(caseId, signal),
      length: verdict.seconds,
      isCutShort: verdict.status === "error",
      onChange: () => this.#update(),
      signal,
    }));
    this.timelines = {
      upload: new Timeline("Upload", (seconds) => playback.seek("upload", seconds)),
      item: new Timeline("Item", (seconds) => playback.seek("item", seconds)),
    };
    fill(playback.screens.upload.name, theirs(name));
    this.element = el(
      "section.card.viewer",
      { "aria-label": "Player" },
      el(".screens", playback.screens.upload.element, playback.screens.item.element),
      this.#controls(),
      el(".timelines", this.timelines.upload.element, this.timelines.item.element),
    );
    this.#setGrey(prefers("greyscale"));
    addShortcuts("Player", this.#shortcuts(), signal);
  }

  /** Another item starts blurred again, whatever was chosen for the last. */
  show(finding) {
    if (finding?.match && !isSameItem(finding, this.playback.finding)) this.#setClear(false);
    this.element.classList.toggle("has-item", Boolean(finding?.match));
    fill(this.playback.screens.item.name, finding?.match && theirs(finding.match.item));
    this.#drawn = "";
    this.playback.select(finding);
  }

  /** Draw the timelines again, after an item's exclusions have changed. */
  refresh() {
    this.#drawn = "";
    this.#update();
  }

  #controls() {
    const { playback } = this;
    const toggle = (key, onclick, ...shown) =>
      el("button", { "aria-pressed": false, "aria-keyshortcuts": key, onclick }, shown, hint(key));
    this.playButton = el("button.primary.play", {
      "aria-keyshortcuts": "P",
      onclick: () => this.#togglePlay(),
    });
    this.clearButton = toggle("B", () => this.#setClear(!this.isClear), icon("eye"), "Unblur");
    this.greyButton = toggle("G", () => this.#setGrey(!this.isGrey), icon("contrast"), "Greyscale");
    const onchange = (event) => playback.listenTo(event.target.value || null);
    const sounds = [
      ["", "Muted"],
      ["upload", "Hear upload"],
      ["item", "Hear item"],
    ];
    this.sound = segments("Sound", { name: "sound", onchange }, sounds, "");
    this.trackMenus = el(".tracks");
    const replay = {
      "aria-label": "Play from the start",
      title: "Play from the start (R)",
      onclick: () => playback.replay(),
    };
    this.replayButton = el("button", replay, icon("replay"));
    const comfort = el(".group", this.clearButton, this.greyButton);
    return el(
      ".controls",
      el(".group", this.playButton, this.replayButton),
      this.sound,
      this.trackMenus,
      comfort,
    );
  }

  #shortcuts() {
    const { playback } = this;
    const stepFrame = (event) => {
      playback.pause();
      playback.step(event.key === "," ? -FRAME_SECONDS : FRAME_SECONDS);
    };
    const nextSound = () => {
      const sides = [null, "upload", ...(playback.finding?.match ? ["item"] : []), null];
      playback.listenTo(sides[sides.indexOf(playback.heard) + 1]);
    };
    return [
      [[" ", "p"], "Play or pause", () => this.#togglePlay()],
      [["r"], "Play from the start of the match", () => playback.replay()],
      [
        ["ArrowLeft", "ArrowRight"],
        "Move a second, or five with Shift",
        (event) => playback.step(stepOf(event)),
      ],
      [[",", "."], "Move a frame", stepFrame],
      [["b"], "Unblur, or blur again", () => this.#setClear(!this.isClear)],
      [["g"], "Greyscale, which is remembered", () => this.#setGrey(!this.isGrey)],
      [["m"], "Hear the upload, the item, or neither", nextSound],
    ];
  }

  #togglePlay() {
    if (this.playback.isPlaying) this.playback.pause();
    else this.playback.play();
  }

  #setClear(isClear) {
    this.isClear = this.element.classList.toggle("is-clear", isClear);
    this.clearButton.setAttribute("aria-pressed", isClear);
  }

  #setGrey(isGrey) {
    this.isGrey = this.element.classList.toggle("is-grey", isGrey);
    this.greyButton.setAttribute("aria-pressed", isGrey);
    prefer("greyscale", isGrey);
  }

  #update() {
    const { part, seconds, finding, isPlaying, heard, knownTracks } = this.playback;
    if (!part) return;
    const known = Object.values(knownTracks).map((tracks) => tracks.size);
    const drawn = [this.findings.indexOf(finding), this.playback.uploadLength, known].join();
    if (drawn !== this.#drawn) this.#draw();
    this.#drawn = drawn;

    const beside = part.clips.item ? itemAt(finding.match, seconds) : null;
    this.timelines.upload.point(part.side === "upload" ? seconds : null, isPlaying);
    this.timelines.item.point(part.side === "item" ? seconds : beside, isPlaying);
    this.sound.querySelector(`[value="${heard ?? ""}"]`).checked = true;
    this.playButton.disabled = !this.playback.lengthOf(part.side);
    this.replayButton.disabled = !this.playback.lengthOf("upload");
    const action = isPlaying ? "Pause" : "Play";
    if (this.playButton.textContent !== action)
      fill(this.playButton, icon(action.toLowerCase()), action);
  }

  #draw() {
    const { playback, findings } = this;
    const current = playback.finding;
    const mark = (finding, start, end) => ({
      start,
      end,
      tone: finding.tone,
      text: String(findings.indexOf(finding) + 1),
      title: printable(finding.title),
      isCurrent: finding === current,
      onclick: () => this.onSelect(finding),
    });
    this.timelines.upload.draw(
      playback.lengthOf("upload"),
      findings.map((one) => mark(one, one.start, one.end)),
    );
    if (current?.match) {
      const copies = findings.filter((one) => isSameItem(one, current));
      const excluded = (current.item?.excluded ?? []).map(({ start, end }) => ({
        start,
        end,
        tone: "excluded",
        title: "Excluded",
      }));
      const marks = copies.map((one) => mark(one, one.match.item_start, one.match.item_end));
      this.timelines.item.draw(playback.lengthOf("item"), [...marks, ...excluded]);
    }
    fill(this.trackMenus, this.#trackMenu("picture", "Picture"), this.#trackMenu("sound", "Sound"));
  }

  #trackMenu(medium, title) {
    const tracks = [...this.playback.knownTracks[medium]].sort((one, other) => one - other);
    const onchange = (event) => this.playback.setTrack(medium, Number(event.target.value));
    const choices = tracks.map((track) => [track, `${title} track ${track}`]);
    const attributes = { "aria-label": `The upload's ${medium} track`, onchange };
    return tracks.length > 1 && select(attributes, choices, this.playback.tracks[medium]);
  }
}

function isSameItem(one, other) {
  return ["bank", "item"].every((key) => one.match && one.match[key] === other?.match?.[key]);
}
