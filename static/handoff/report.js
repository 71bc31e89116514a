"use strict";

// Draws findings and the summary. A document's words only ever become text nodes, never links.
const Report = (() => {
  const AT_ONCE = 50;
  const LONGEST = 2000;
  const UNSEEN = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu;
  // Nothing that a document merely claims is shown in green.
  const TONES = {
    awaiting: "escalate", awaiting_input: "escalate", blocked: "escalate", uncertain: "escalate",
    stale: "escalate", disputed: "escalate", required: "escalate", external: "escalate",
    failed: "stop", rejected: "stop", abandoned: "stop", unavailable: "stop",
  };

  function printable(text) {
    const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
    const shown = text.length > LONGEST ? `${text.slice(0, LONGEST)}… (shortened)` : text;
    return shown.replace(/[\t\r\n]+/g, " ").replace(UNSEEN, (found) => found.split("").map(escaped).join(""));
  }

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children.filter(Boolean).map((each) => (typeof each === "string" ? printable(each) : each)));
    return made;
  }

  const number = (count) => count.toLocaleString("en-US");
  const counted = (list, noun) => list.length && `${number(list.length)} ${noun}${list.length > 1 ? "s" : ""}`;
  const said = (label, value) => value?.length && `${label} ${[value].flat().join(", ")}`;
  const badge = (word, tone = TONES[word]) =>
    word && element("span", tone ? `badge badge-${tone}` : "badge", word.replaceAll("_", " "));
  const banner = (tone, title, text) =>
    element("div", `banner banner-${tone}`, element("div", "", element("h2", "", title), element("p", "", text)));

  function row(text, mark, ...notes) {
    const note = notes.filter(Boolean).join(" · ");
    const words = [element("p", "", text), note && element("p", "muted small", note)];
    return element("li", "", element("div", "grow stack-sm", ...words), mark);
  }

  function card(title, items, draw) {
    if (!items?.length) return null;
    const list = element("ul", "rows");
    const more = element("button", "btn");
    const footer = element("div", "card-footer", more);
    function extend() {
      const from = list.children.length;
      list.append(...items.slice(from, from + AT_ONCE).map(draw));
      const left = items.length - list.children.length;
      more.textContent = `Show more (${number(left)} left)`;
      footer.hidden = !left;
      return list.children[from];
    }
    more.addEventListener("click", () => Object.assign(extend(), { tabIndex: -1 }).focus());
    extend();
    return element("section", "card", element("div", "card-header", element("h2", "", title)), list, footer);
  }

  function verdict({ valid, outcome, errors, warnings }, compared) {
    const counts = [counted(errors, "error"), counted(warnings, "warning")].filter(Boolean).join(" and ");
    if (!valid) {
      const next = outcome === "schema" ? "Ids, references and times are checked once these are mended." : "Mend the errors before an agent continues from it.";
      return banner("error", `Not valid: ${counts}`, next);
    }
    const checked = compared ? "It is well formed, and follows its parent." : "It is well formed.";
    return banner("success", counts ? `Valid, with ${counts}` : "Valid", `${checked} That does not make it true, safe or authorised.`);
  }

  function findings({ errors, warnings }) {
    const draw = (tone) => (each) => row(each.message, badge(each.code ?? "schema", tone), `At ${each.path || "the top level"}`);
    return [card("Errors", errors, draw("stop")), card("Warnings", warnings, draw("escalate"))];
  }

  function operation(each) {
    const duty = {
      approved: "Only a claim: confirm it where it was given",
      uncertain: each.effect !== "idempotent" && each.effect !== "none" && "May have happened: find out before any retry",
    }[each.status];
    return row(each.description, badge(each.status), each.id, each.kind, said("calls", each.call?.tool),
      said("asked of", each.requested_from), said("decided by", each.approval?.decided_by),
      said("after", each.depends_on), said("expires", each.expires_at), duty);
  }

  function statement(each) {
    const { origin, verification } = each;
    return row(each.text, badge(each.kind), each.id, `from ${origin.type}${origin.name ? ` (${origin.name})` : ""}`,
      each.status !== "active" && each.status, said("recorded as", verification?.state),
      said("because:", each.rationale), said("answer:", each.resolution));
  }

  function summary(data) {
    const { task, progress = {}, continuation = {}, derivation = {} } = data;
    const until = (stop) => stop.until?.map((each) => `${each.operation} is ${each.status}`);
    return [
      card("What it says", [task], () => row(task.objective, badge(task.status), task.title, said("outcome:", task.outcome),
        `from ${data.source.producer.name}`, data.created_at, data.id, derivation.method, said("follows", data.parent?.id))),
      card("Focus", progress.focus && [progress.focus], (each) => row(each.description)),
      card("Operations", data.operations, operation),
      card("Next steps", progress.next, (each) => row(each.description, each.blocked_by?.length && badge("blocked"), each.id, said("waits for", each.blocked_by), said("needs", each.requires))),
      card("Stop conditions", continuation.stop_conditions, (each) => row(each.description, null, each.id, said("forbids", each.applies_to), said("until", until(each)))),
      card("Requirements", continuation.requirements, (each) => row(each.name, badge(each.necessity), each.id, each.kind, each.description, said("fallback:", each.fallback))),
      card("Preconditions", continuation.preconditions, (each) => row(each.description, null, each.id, `if it fails: ${each.on_failure}`)),
      card("Incompatibilities", continuation.incompatibilities, (each) => row(each)),
      card("First actions on restoring", continuation.recovery, (each) => row(each.description, null, each.id)),
      card("Success criteria", task.success_criteria, (each) => row(each.description, badge(each.state), each.id)),
      card("Statements", data.statements, statement),
      card("Done so far", progress.completed, (each) => row(each.description, null, each.id, each.completed_at)),
      card("Resources", data.resources, (each) => row(each.title || each.id, badge(each.availability), each.title && each.id, each.kind, each.uri ?? `${each.locator.system}: ${each.locator.key}`)),
      card("Left out", derivation.omissions, (each) => row(each.description, badge(each.reason))),
    ];
  }

  return { banner, findings, summary, verdict };
})();
