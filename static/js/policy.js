// The policy editor's comforts: focus, the Enter key and a warning before a draft is lost.
(() => {
  "use strict";

  const editor = () => document.getElementById("editor");
  let leaving = false;

  document.addEventListener("input", (event) => {
    if (event.target.form === editor() && event.target.name !== "note") editor().dataset.changed = "";
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    const button = { note: "#publish", when: "[value=done]", reason: "[value=done]" }[event.target.name];
    if (!button) return;
    event.preventDefault();
    editor().querySelector(button).click();
  });

  // htmx reads the pressed button from the focus, which a confirmation dialog takes away.
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    const button = detail.triggeringEvent?.submitter;
    if (detail.elt === editor() && button) detail.parameters.do = button.value;
  });

  document.addEventListener("htmx:afterSettle", (event) => {
    const form = editor();
    if (event.target !== form) return;
    const invalid = form.querySelector("[aria-invalid=true]");
    let target = document.getElementById(form.dataset.focus) ?? invalid ?? form.querySelector("#stale");
    // A rule that reached the top or the bottom can only go the other way.
    if (target?.disabled) target = target.parentElement.querySelector("button:enabled");
    target?.focus();
    if (!target?.dataset.column) return;
    const before = [...target.value].slice(0, target.dataset.column - 1).join("").length;
    target.setSelectionRange(before, before);
  });

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    leaving = event.detail.xhr.getResponseHeader("HX-Redirect") !== null;
  });
  addEventListener("beforeunload", (event) => {
    if (!leaving && "changed" in editor().dataset) event.preventDefault();
  });
})();
