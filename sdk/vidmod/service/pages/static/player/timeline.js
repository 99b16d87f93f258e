// One side's timeline: a slider, with a mark below it for each match, label and exclusion.

import { el, fill } from "../kit/dom.js";
import { clock, span } from "../kit/format.js";

const MOST_ROWS = 4;
const NARROWEST_SHARE = 0.03;
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

/** How far an arrow key moves, in seconds. */
export const stepOf = (event) => STEPS[event.key] * (event.shiftKey ? 5 : 1);

export class Timeline {
  constructor(title, onSeek) {
    const onkeydown = (event) => {
      if (!(event.key in STEPS)) return;
      event.preventDefault();
      onSeek(this.slider.valueAsNumber + stepOf(event));
    };
    const oninput = () => onSeek(this.slider.valueAsNumber);
    const label = `Position in the ${title.toLowerCase()}`;
    this.slider = el("input", {
      type: "range",
      min: 0,
      step: "any",
      "aria-label": label,
      oninput,
      onkeydown,
    });
    this.marks = el(".marks");
    this.total = el("span.time");
    this.element = el(
      ".timeline",
      el("span", title),
      el(".track", this.slider, this.marks),
      this.total,
    );
  }

  /** A mark has `start`, `end`, `tone` and `title`, and may have `text`, `isCurrent` and `onclick`. */
  draw(length, marks) {
    this.slider.max = length;
    this.slider.disabled = !length;
    this.total.textContent = length ? clock(length) : "";
    const rowEnds = [];
    const drawn = [...marks]
      .sort((one, other) => one.start - other.start)
      .map((mark) => {
        const [from, to] = length ? [mark.start / length, Math.min(1, mark.end / length)] : [0, 1];
        const free = rowEnds.findIndex((end) => end <= from + 0.001);
        const row = free < 0 ? Math.min(rowEnds.length, MOST_ROWS - 1) : free;
        rowEnds[row] = Math.max(to, from + NARROWEST_SHARE);
        const title = `${mark.title}, ${span(mark.start, Math.min(mark.end, length))}`;
        const place = {
          "--from": from,
          "--to": to,
          "--row": row,
          title,
          "aria-label": mark.text ? `${mark.text}: ${title}` : title,
        };
        // The list of findings reaches the same places, so the marks need not lengthen the tab order.
        const control = { tabindex: -1, "aria-current": mark.isCurrent, onclick: mark.onclick };
        const selector = `${mark.onclick ? "button" : "i"}.mark.${mark.tone}`;
        return el(selector, { ...place, ...(mark.onclick ? control : { role: "img" }) }, mark.text);
      });
    this.marks.style.setProperty("--rows", rowEnds.length);
    fill(this.marks, drawn);
  }

  /** With null, this side is not showing, and its handle fades. */
  point(seconds, isPlaying) {
    this.element.classList.toggle("is-idle", seconds === null);
    if (seconds === null) return;
    this.slider.value = seconds;
    // A screen reader would otherwise read out every tick.
    if (!isPlaying) this.slider.setAttribute("aria-valuetext", clock(seconds));
  }
}
