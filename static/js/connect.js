// The picker on the Connect page. It never reloads the page, which shows a new key only once.
(() => {
  "use strict";
  const choices = [...document.querySelectorAll("input[name=integration]")];

  function show(name) {
    const choice = choices.find((each) => each.value === name);
    if (!choice) return;
    choice.checked = true;
    for (const panel of document.querySelectorAll("[data-integration]")) {
      panel.hidden = panel.dataset.integration !== name;
    }
  }

  for (const choice of choices) {
    choice.addEventListener("change", () => {
      show(choice.value);
      history.replaceState(history.state, "", `#${choice.value}`);
    });
  }
  addEventListener("hashchange", () => show(location.hash.slice(1)));
  show(location.hash.slice(1));
})();
