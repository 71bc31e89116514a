"use strict";

(() => {
  // A text box with more than this in it makes typing and scrolling crawl.
  const EDITABLE_BYTES = 300_000;
  const byId = (id) => document.getElementById(id);
  let timer;

  // A file is checked as its bytes until it is edited: a text box would mend its encoding.
  function input(id) {
    const area = byId(id);
    const [text, picker, note] = ["textarea", "input", "[data-note]"].map((each) => area.querySelector(each));
    let bytes = null;
    let turn = 0;

    function hold(held, remark = "") {
      turn++;
      bytes = held;
      note.textContent = remark;
      note.hidden = !remark;
    }

    function set(value, held = null, remark = "") {
      text.value = value;
      hold(held, remark);
      check();
    }

    async function open(file) {
      const mine = ++turn;
      const held = await file.slice(0, Handoff.MAX_BYTES + 1).arrayBuffer().catch(() => null);
      if (mine !== turn) return;
      if (id === "parent") area.open = true;
      if (!held) return set("", null, `${file.name} could not be read. Choose a file, not a folder.`);
      if (file.size > EDITABLE_BYTES) set("", held, `${file.name} is too long to show here.`);
      else set(new TextDecoder().decode(held), held, file.name);
      byId("verdict").scrollIntoView({ block: "nearest" });
    }

    text.addEventListener("input", () => {
      hold(null);
      clearTimeout(timer);
      timer = setTimeout(check, 200);
    });
    picker.addEventListener("change", () => {
      if (picker.files[0]) open(picker.files[0]).then(() => (picker.value = ""));
    });
    area.querySelector("[data-choose]").addEventListener("click", () => picker.click());
    area.querySelector("[data-clear]").addEventListener("click", () => {
      set("");
      text.focus();
    });
    return { area, text, open, set, source: () => bytes ?? (text.value.trim() ? text.value : null) };
  }

  const handoff = input("handoff");
  const parent = input("parent");

  function check() {
    clearTimeout(timer);
    const source = handoff.source();
    byId("empty").hidden = source !== null;
    const [banners, cards] = source === null ? [[], []] : examined(source, parent.source());
    byId("verdict").replaceChildren(...banners);
    byId("report").replaceChildren(...cards.filter(Boolean));
  }

  function examined(source, before) {
    try {
      const { report, data } = Handoff.examine(source, before);
      return [[Report.verdict(report, before !== null)], [...Report.findings(report), ...(data ? Report.summary(data) : [])]];
    } catch (error) {
      if (error.name !== "CheckpointError") throw error;
      const [banners, cards] = examined(source, null);
      return [[Report.banner("warning", "Not compared with its parent", error.message), ...banners], cards];
    }
  }

  // A file dropped anywhere but on the parent is the hand-off. The browser must not open it.
  function dragged(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const target = parent.area.contains(event.target) ? parent : handoff;
    for (const each of [handoff, parent]) {
      each.area.classList.toggle("dropping", each === target && event.type === "dragover");
    }
    if (event.type === "drop" && event.dataTransfer.files[0]) target.open(event.dataTransfer.files[0]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, dragged);

  byId("example").addEventListener("click", () => {
    handoff.set(JSON.stringify(EXAMPLE, null, 2));
    Object.assign(byId("verdict"), { tabIndex: -1 }).focus();
  });
  byId("dashboard").hidden = location.protocol === "file:";
  check();
})();
