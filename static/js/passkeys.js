// Starts allauth's WebAuthn ceremony for the button that asks for one, and reports its failure.
document.querySelectorAll("[data-passkey]").forEach((button) => {
  const ids = {
    add: button.id,
    authenticate: button.id,
    login: button.id,
    credential: "id_credential",
    passwordless: "id_passwordless",
    data: "passkey-options",
  };
  window.allauth.webauthn.forms[button.dataset.passkey]({ ids });
});

document.addEventListener("allauth.error", (event) => {
  event.preventDefault();
  const reasons = {
    SecurityError: "Passkeys need an https address with a host name, or localhost.",
    InvalidStateError: "This device already has a passkey for your account.",
  };
  const reason = reasons[event.detail.exception.name];
  window.Checkpoint.toast(reason || "No passkey was used. Try again.", "error");
});
