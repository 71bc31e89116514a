// The policy editor: saving and checking as one types, suggestions, focus and the Enter key.
(() => {
  "use strict";

  const PAUSE_MS = 350;
  const byId = (id) => document.getElementById(id);
  const editor = () => byId("editor");
  const announce = () => document.body.dispatchEvent(new CustomEvent("draft:saved", { bubbles: true }));
  let timer = null;
  // Saves go one at a time: each needs the revision that the one before it was given.
  let saving = null;
  let typed = false;
  let leaving = false;

  function showErrors(page) {
    for (const control of editor().querySelectorAll(".is-editing :is(input, textarea, select)")) {
      const error = control.value && page.getElementById(`${control.id}_error`);
      byId(`${control.id}_error`)?.remove();
      control.setAttribute("aria-invalid", Boolean(error));
      control.setAttribute("aria-describedby", `${control.id}_error ${control.id}_helptext`);
      if (error) control.after(error);
    }
  }

  async function send(form) {
    const body = new FormData(form);
    body.set("do", "check");
    body.delete("file");
    const answer = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { "HX-Request": "true" } });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.getElementById("editor");
    form.elements.draft.value = fresh.elements.draft.value;
    for (const flag of ["data-changed", "data-unsaved"]) form.toggleAttribute(flag, fresh.hasAttribute(flag));
    for (const part of page.querySelectorAll("[data-fresh]")) {
      const shown = byId(part.id);
      if (shown && shown.innerHTML !== part.innerHTML) shown.replaceChildren(...part.childNodes);
    }
    showErrors(page);
    if (answer.ok) announce();
  }

  function save() {
    const form = editor();
    if (saving || form.classList.contains("htmx-request")) return saveSoon();
    typed = false;
    saving = send(form)
      .catch(() => {
        form.dataset.unsaved = "";
        byId("draft-state").textContent = "Not saved. Check your connection, and that you are signed in.";
      })
      .finally(() => (saving = null));
  }

  function saveSoon() {
    typed = true;
    clearTimeout(timer);
    timer = setTimeout(save, PAUSE_MS);
  }

  document.addEventListener("input", ({ target }) => {
    if (target.form !== editor() || ["note", "override"].includes(target.name)) return;
    if (target.name === "file") editor().querySelector("[value=import]").click();
    else saveSoon();
  });

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-leave]")) leaving = true;
    if (target.closest("[data-choose-file]")) {
      editor().elements.file.value = "";
      editor().elements.file.click();
    }
    const name = target.closest("[data-insert]")?.dataset.insert;
    if (!name) return;
    const when = editor().elements.when;
    const begun = when.value.slice(0, when.selectionStart).match(/[\w.]*$/)[0];
    const start = when.selectionStart - (name.startsWith(begun) ? begun.length : 0);
    when.setRangeText(`${name} `, start, when.selectionEnd, "end");
    when.focus();
    saveSoon();
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.form !== editor()) return;
    const publishes = ["note", "override"].includes(event.target.name);
    if (!publishes && !event.target.matches(".is-editing textarea")) return;
    event.preventDefault();
    (publishes ? byId("publish") : editor().querySelector("[value=done]")).click();
  });

  document.addEventListener("htmx:confirm", (event) => {
    if (event.detail.elt !== editor()) return;
    clearTimeout(timer);
    if (!saving) return;
    event.preventDefault();
    saving.then(() => event.detail.issueRequest(true));
  });

  // htmx reads the pressed button from the focus, which a confirmation dialog takes away.
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    const button = detail.triggeringEvent?.submitter;
    if (detail.elt === editor() && button) detail.parameters.do = button.value;
  });

  document.addEventListener("htmx:afterSettle", (event) => {
    const form = editor();
    if (event.target !== form) return;
    typed = false;
    if (!("unsaved" in form.dataset)) announce();
    const invalid = form.querySelector("[aria-invalid=true]");
    let target = byId("conflict") ?? byId(form.dataset.focus) ?? invalid;
    if (!target) form.querySelector("#conflicts > *")?.scrollIntoView({ block: "center" });
    // A rule that reached the top or the bottom can only go the other way.
    if (target?.disabled) target = target.parentElement.querySelector("button:enabled");
    target?.focus();
    if (!target?.dataset.column) return;
    const before = [...target.value].slice(0, target.dataset.column - 1).join("").length;
    target.setSelectionRange(before, before);
  });

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    leaving ||= event.detail.xhr.getResponseHeader("HX-Redirect") !== null;
  });
  addEventListener("beforeunload", (event) => {
    if (!leaving && (typed || saving || "unsaved" in editor().dataset)) event.preventDefault();
  });
})();
