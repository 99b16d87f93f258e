// One side of the player: its picture, the outline of the region, and the shape of its sound.
//
// The style sheet blurs every video unless the viewer is marked as unblurred, so no script has to
// be quick to hide a frame.

import { el, fill, printable } from "../kit/dom.js";
import { clock } from "../kit/format.js";

const READY_MS = 1500; // Some browsers load no frame until a video is played.
const MOST_DRIFT_SECONDS = 0.12;
const FASTEST_RATE = 16;

export class Screen {
  video = null;
  clip = null;

  constructor(side, title) {
    this.title = title;
    this.name = el("span.name");
    this.time = el("span.time");
    this.stage = el(".stage");
    this.strip = el(".strip");
    this.note = el("p.note", { role: "status" });
    const caption = el("figcaption", el("b", title), this.name, this.time);
    this.element = el(
      `figure.screen.${side}`,
      { "aria-label": title },
      caption,
      this.stage,
      this.strip,
      this.note,
    );
  }

  /** A video that is ready to show the first frame of a preview. */
  static load(url) {
    const video = el("video", {
      playsinline: true,
      disablepictureinpicture: true,
      disableremoteplayback: true,
      preload: "auto",
      "aria-hidden": true,
      tabindex: -1,
    });
    video.muted = true;
    return new Promise((resolve, reject) => {
      video.addEventListener("loadeddata", () => resolve(video));
      video.addEventListener("loadedmetadata", () => setTimeout(resolve, READY_MS, video));
      video.addEventListener("error", () =>
        reject(new Error("this browser cannot play H.264 video.")),
      );
      video.src = url;
    });
  }

  /** `region` is outlined, unless it is undefined. */
  show(video, clip, facts, region) {
    this.release();
    Object.assign(this, { video, clip });
    if (clip.rate) video.playbackRate = Math.min(clip.rate, FASTEST_RATE);
    const ratio = facts.has_pictures ? video.videoWidth / video.videoHeight : 1;
    const frame = el(
      ".frame",
      { "--ratio": ratio, hidden: !facts.has_pictures },
      video,
      region && outline(region),
    );
    const sound = facts.loudness && waveform(facts.loudness);
    // The sound lies below a picture, so that it hides none of it.
    fill(this.stage, frame, facts.has_pictures ? el("span.cover", "Blurred") : sound);
    fill(this.strip, facts.has_pictures && sound);
    this.element.classList.toggle("is-tall", ratio < 0.9);
  }

  /** Show words in place of a picture. */
  say(title, text, button) {
    this.release();
    fill(
      this.stage,
      el(".message", { role: "status" }, el("b", title), el("span", printable(text)), button),
    );
    for (const part of [this.time, this.strip, this.note]) fill(part);
  }

  wait(isWaiting) {
    this.element.setAttribute("aria-busy", isWaiting);
  }

  /** Go to this many seconds into the part. A video that is playing is only moved if it has strayed. */
  follow(offset) {
    const { video, clip } = this;
    if (!video) return;
    const wanted = Math.min(offset * clip.rate, video.duration - 0.01);
    const allowed = video.paused ? 0.005 : MOST_DRIFT_SECONDS * Math.max(1, clip.rate);
    const canMove = video.paused || !video.seeking;
    if (canMove && Math.abs(video.currentTime - wanted) > allowed) video.currentTime = wanted;
    const advance = offset * clip.rate;
    this.time.textContent = clock(clip.backwards ? clip.end - advance : clip.start + advance);
    this.element.style.setProperty("--played", advance / (clip.end - clip.start) || 0);
  }

  release() {
    this.video?.pause();
    this.video?.removeAttribute("src");
    this.video?.load();
    this.video = this.clip = null;
  }
}

function outline([left, top, right, bottom]) {
  return el(".outline", { "--left": left, "--top": top, "--right": right, "--bottom": bottom });
}

function waveform(loudness) {
  const bars = loudness.map((level) => el("i", { "--level": level / 99 }));
  return el(".waveform", { role: "img", "aria-label": "The shape of the sound" }, bars);
}
