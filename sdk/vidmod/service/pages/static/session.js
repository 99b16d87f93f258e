// Who is signed in. The pasted token is never kept, only the session key that it is exchanged for.

import { prefer, prefers } from "./kit/preferences.js";

const listeners = [];

/** The `name`, `role` and `key` of whoever is signed in, or null. */
export const session = () => prefers("session", null);

/** `why` is what the sign-in page will say, if the session has ended. */
export function setSession(value, why) {
  prefer("session", value);
  for (const listener of listeners) listener(why);
}

/** The listener also hears of a sign-in or a sign-out in another tab. */
export function onSessionChange(listener) {
  listeners.push(listener);
  window.addEventListener("storage", (event) => event.key === "vidmod.session" && listener());
}
