// The browser channel's test never leaves the browser.
document.getElementById("test-browser").addEventListener("click", async () => {
  try {
    if ((await Notification.requestPermission()) !== "granted") throw new Error("Not allowed");
    new Notification("A test from Checkpoint", { body: "Notifications reach you here." });
    Checkpoint.toast("The test was sent.", "success");
  } catch {
    Checkpoint.toast("This browser does not allow notifications from this site.", "warning");
  }
});
