// What cases and audit entries are called, wherever they are shown.

import { badge, theirs } from "./kit/dom.js";
import { span } from "./kit/format.js";

const STATES = {
  open: ["Open", "blue"],
  appealed: ["Appealed", "violet"],
  escalated: ["Escalated", "amber"],
  confirmed: ["Confirmed", "red"],
  dismissed: ["Dismissed", "green"],
};

export const KINDS = { match: "Copy", label: "Policy", error: "Could not check" };

export const stateBadge = ({ state, outcome }) =>
  badge(...STATES[state === "closed" ? outcome : state]);

const ACTIONS = {
  "case.opened": "opened the case",
  "case.viewed": "viewed the case",
  "case.claimed": "claimed the case",
  "case.released": "released the case",
  "case.confirmed": "confirmed the case",
  "case.dismissed": "dismissed the case",
  "case.escalated": "escalated the case",
  "case.appealed": "passed on the uploader's appeal",
  "case.reopened": "reopened the case",
  "case.erased": "erased the upload",
  "case.exported": "exported the statement of reasons",
  "case.media_deleted": "deleted the upload's file",
  "item.added": "added the item",
  "item.replaced": "replaced the item",
  "item.changed": "changed the item",
  "item.removed": "removed the item",
  "bank.set": "set the bank",
  "bank.removed": "removed the bank",
  "policy.set": "set the policy",
  "policy.removed": "removed the policy",
  "token.added": "added the token",
  "token.revoked": "revoked the token",
  "session.opened": "signed in",
  "session.closed": "signed out",
  "webhook.added": "added the webhook",
  "webhook.removed": "removed the webhook",
  "webhook.disabled": "disabled the webhook",
  "webhook.retried": "retried the webhook",
  "store.reindexed": "reindexed the store",
};

/** What an audit entry's actor did, to follow their name. */
export function deed({ action, subject, details }) {
  if (action === "case.viewed" && /^(upload|item)/.test(details.what)) {
    return details.what === "upload" ? "viewed the upload" : "viewed a matched item";
  }
  const [kind] = action.split(".");
  const name = kind !== "case" && (subject[kind] === null ? "(since erased)" : subject[kind]);
  const bank = kind === "item" && [action === "item.added" ? " to " : " in ", theirs(subject.bank)];
  const stretches = details.excluded?.map((seconds) => span(...seconds)).join(", ");
  const verb = stretches ? `excluded ${stretches} of the item` : ACTIONS[action];
  return [verb ?? theirs(action), name && [" ", theirs(name)], bank];
}
