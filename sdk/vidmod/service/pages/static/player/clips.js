// Fetching a case's previews. The last few are held in memory, until the case is left.

import { request } from "../api.js";

const HELD = 8;
const [SHORTEST_SECONDS, LONGEST_SECONDS] = [0.1, 16];

export class Clips {
  #held = new Map(); // by address, with the most recently used last

  constructor(caseId, signal) {
    this.path = `media/cases/${encodeURIComponent(caseId)}`;
    signal.addEventListener("abort", () =>
      [...this.#held.keys()].forEach((key) => this.#drop(key)),
    );
  }

  /** Resolves to a preview's `url` and `facts`. `source` has the `match` number and the tracks. */
  get(side, clip, source) {
    const key = this.#address(side, clip, source);
    const entry = this.#held.get(key) ?? this.#fetch(key);
    this.#held.delete(key);
    this.#held.set(key, entry);
    if (this.#held.size > HELD) this.#drop(this.#held.keys().next().value);
    return entry.preview;
  }

  has(side, clip, source) {
    return this.#held.has(this.#address(side, clip, source));
  }

  /** Give up the previews that have not arrived, so that the service need not make them. */
  cancel() {
    for (const [key, entry] of this.#held) if (!entry.url) this.#drop(key);
  }

  #address(side, clip, { match, track, soundTrack }) {
    const seconds = Math.min(LONGEST_SECONDS, Math.max(SHORTEST_SECONDS, clip.end - clip.start));
    const query = new URLSearchParams({
      start: Math.max(0, clip.start).toFixed(3),
      seconds: seconds.toFixed(3),
      track,
    });
    if (soundTrack != null) query.set("sound_track", soundTrack);
    if (clip.backwards) query.set("backwards", true);
    return `${this.path}/${side === "item" ? `matches/${match}` : "upload"}/preview?${query}`;
  }

  #fetch(key) {
    const entry = { stopper: new AbortController() };
    const load = async () => {
      const response = await request(key, { signal: entry.stopper.signal });
      entry.url = URL.createObjectURL(await response.blob());
      return { url: entry.url, facts: JSON.parse(response.headers.get("Vidmod-Preview")) };
    };
    entry.preview = load();
    entry.preview.catch((error) => {
      // A file that is gone stays gone, but a service that was busy is worth asking again.
      if (!error.isFinal && this.#held.get(key) === entry) this.#held.delete(key);
    });
    return entry;
  }

  #drop(key) {
    const { stopper, url } = this.#held.get(key);
    stopper.abort();
    if (url) URL.revokeObjectURL(url);
    this.#held.delete(key);
  }
}
