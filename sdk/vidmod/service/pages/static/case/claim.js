// Holding a case while it is open, so that no other reviewer gets it, and following its changes.

import { get, post, remove } from "../api.js";
import { session } from "../session.js";

const RENEW_MS = 60_000;
const IDLE_MS = 10 * 60_000; // A tab that is left open must not hold its case for ever.

export class Claim {
  case = null; // as the service last gave it
  wasLost = false; // It was ours, and then someone else took it or decided it.
  isOffline = false;
  onChange = () => {};
  #activeAt = Date.now();

  constructor(id, signal) {
    this.path = `v1/cases/${id}`;
    this.signal = signal;
  }

  get isMine() {
    return this.case.claimed_by === session()?.name;
  }

  get isAnothers() {
    return Boolean(this.case.claimed_by) && !this.isMine;
  }

  get mayDecide() {
    return this.case.state !== "closed" && !this.case.barred && !this.isAnothers;
  }

  /** Load the case, and claim it if it is free. It is let go when the page is left. */
  async begin() {
    const { signal } = this;
    this.case = await get(this.path, { signal });
    signal.throwIfAborted();
    const timer = setInterval(
      () => Date.now() - this.#activeAt < IDLE_MS && this.renew(),
      RENEW_MS,
    );
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.release();
    });
    window.addEventListener("pagehide", () => this.release(), { signal });
    window.addEventListener("signout", (event) => event.detail.push(this.release()), { signal });
    for (const type of ["keydown", "pointermove", "pointerdown"]) {
      window.addEventListener(type, () => this.#noteActivity(), { signal });
    }
    await this.renew();
  }

  /** Take a newer state of the case. */
  update(newer) {
    if (newer.version < this.case.version) return; // A renewal was overtaken by a decision.
    this.case = newer;
    this.isOffline = false;
    if (this.isMine || newer.decisions.at(-1)?.reviewer === session()?.name) this.wasLost = false;
    if (this.signal.aborted) this.release();
    else this.onChange();
  }

  /** Claim the case, or keep the claim. A case that is not ours to decide is left alone. */
  async renew() {
    if (this.mayDecide) await this.take();
  }

  async take() {
    try {
      this.update(await post(`${this.path}/claim`));
    } catch (error) {
      if (error.status === 409) return this.noteConflict();
      this.isOffline = true;
      this.onChange();
    }
  }

  /** For admins: take the case from whoever holds it. */
  async takeOver() {
    await remove(`${this.path}/claim?force=true`);
    await this.take();
  }

  /** The service has refused something, so find out what became of the case. */
  async noteConflict() {
    const wasMine = this.isMine;
    this.case = await get(this.path).catch(() => this.case);
    this.wasLost = wasMine && !this.mayDecide;
    this.update(this.case);
  }

  /** If this fails, the claim lapses by itself. */
  async release() {
    if (!this.isMine) return;
    this.case = { ...this.case, claimed_by: null };
    await remove(`${this.path}/claim`, { keepalive: true }).catch(() => {});
  }

  #noteActivity() {
    if (Date.now() - this.#activeAt >= IDLE_MS) this.renew();
    this.#activeAt = Date.now();
  }
}
