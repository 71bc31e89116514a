// Browser notifications while the inbox is open but out of sight. They hold no payload, because a
// locked screen shows them, and share one tag, so a burst is one notification.
(() => {
  "use strict";

  const QUIET_MS = 30000;

  if (!("Notification" in window)) return;
  const button = document.getElementById("notify");
  const { project, inbox } = button.dataset;
  let soundedAt = -Infinity;

  button.hidden = Notification.permission !== "default";
  button.addEventListener("click", async () => {
    const granted = (await Notification.requestPermission()) === "granted";
    button.hidden = Notification.permission !== "default";
    if (granted) Checkpoint.toast("You will be notified while this inbox is open.", "success");
    else Checkpoint.toast("This browser does not allow notifications from this site.", "warning");
  });

  document.addEventListener("checkpoint:escalation.opened", ({ detail }) => {
    const count = detail.inbox_count;
    if (!detail.yours || !count || document.hasFocus() || Notification.permission !== "granted") return;
    const renotify = performance.now() - soundedAt > QUIET_MS;
    if (renotify) soundedAt = performance.now();
    const title = count === 1 ? "A request is waiting for you" : `${count} requests are waiting for you`;
    try {
      const note = new Notification(title, { body: project, tag: inbox, renotify });
      note.onclick = () => {
        focus();
        note.close();
        const card = document.getElementById(detail.data.id);
        if (card) card.focus();
        else location.assign(`${inbox}${detail.data.id}/`);
      };
    } catch {
      // Phones allow notifications only from a service worker.
    }
  });
})();
