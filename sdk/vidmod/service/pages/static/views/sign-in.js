// Signing in, by exchanging a token for a session key.

import { post } from "../api.js";
import { el } from "../kit/dom.js";
import { field, form } from "../kit/forms.js";
import { notice } from "../kit/states.js";
import { setSession } from "../session.js";

const REFUSALS = {
  401: "That token is not known, or has been revoked.",
  403: "That token can only submit uploads. Ask for one with the role review.",
};

async function signIn({ token }) {
  try {
    if (!/^[!-~]+$/.test(token.trim())) throw new Error(REFUSALS[401]); // No header could carry it.
    setSession(await post("v1/session", undefined, { token: token.trim() }));
  } catch (error) {
    throw new Error(REFUSALS[error.status] ?? error.message);
  }
}

export function signInPage(whySignedOut) {
  const token = el("input", {
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  });
  const content = el(
    ".sign-in",
    el("img", { src: "static/logo.svg", alt: "" }),
    el("h1", "Sign in to vidmod review"),
    whySignedOut && el("div", { role: "alert" }, notice("amber", whySignedOut)),
    el(".card", form(signIn, field("Your token", token), el("button.primary", "Sign in"))),
    el(
      "p.quiet",
      "No token? An admin makes one with",
      el("code", "vidmod token add NAME --role review"),
    ),
  );
  return { title: "Sign in", content };
}
