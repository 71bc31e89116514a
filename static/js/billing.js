// Links a wallet and pays an order. The server writes every message to sign and every transaction.
(() => {
  "use strict";

  const root = document.querySelector("[data-billing]");
  if (!root) return;
  const Wallet = window.CheckpointWallet;
  const { billing: base, chainId, network } = root.dataset;
  const find = (selector) => root.querySelector(selector);
  const refresh = () => document.body.dispatchEvent(new Event("billing:refresh"));

  class Refusal extends Error {
    constructor(message, code) {
      super(message);
      this.code = code;
    }
  }

  // `offer` is the code of a refusal that has a way forward, which the notice has a button for.
  function say(text, level = "info", offer = "") {
    for (const notice of root.querySelectorAll("[data-notice]")) {
      notice.hidden = !text || notice.dataset.notice !== level;
      notice.querySelector("p").textContent = notice.hidden ? "" : text;
      if (!notice.hidden) notice.scrollIntoView({ block: "nearest" });
    }
    for (const button of root.querySelectorAll("[data-offer]")) button.hidden = button.dataset.offer !== offer;
  }

  async function post(url, fields) {
    const headers = { ...JSON.parse(document.body.getAttribute("hx-headers")), "HX-Request": "true" };
    const answer = await fetch(url, { method: "POST", headers, body: new URLSearchParams(fields) }).catch(() => {
      throw new Refusal("The server could not be reached. Check your connection and try again.", "unavailable");
    });
    const body = await answer.json().catch(() => null);
    if (answer.ok && body) return body;
    if (body?.error) throw new Refusal(body.error.message, body.error.code);
    const signedOut = [401, 403].includes(answer.status);
    throw new Refusal(
      signedOut ? "You are no longer signed in as an admin. Reload the page." : "The server could not do that. Try again.",
      "unavailable",
    );
  }

  // ---- A payment that the server has not heard of yet. It outlives the tab, and other tabs see it. ----

  const KEY = `checkpoint:payment:${base}`;
  const AN_HOUR = 3600_000;
  let remembered = null;

  function note(value) {
    remembered = value;
    try {
      if (value) localStorage.setItem(KEY, JSON.stringify(value));
      else localStorage.removeItem(KEY);
      remembered = null;
    } catch {
      // Storage is switched off, so only this tab remembers.
    }
  }

  function noted() {
    try {
      return remembered ?? JSON.parse(localStorage.getItem(KEY));
    } catch {
      return null;
    }
  }

  async function report() {
    const hash = noted()?.hash;
    if (!hash) return;
    try {
      await post(`${base}sent/`, { tx_hash: hash });
      say("");
    } catch (error) {
      const passing = error.code === "unavailable";
      const next = passing ? "This page keeps trying to report it." : error.message;
      say(`Your wallet sent the payment, so do not pay again. ${next} Its hash is ${hash}`, "info");
      if (passing) return void setTimeout(report, 5000);
    }
    note(null);
    refresh();
  }

  // ---- What the buttons do ----

  async function connect() {
    const chosen = Wallet.all()[Number(find("[data-wallets] select").value) || 0];
    if (!chosen) {
      throw new Refusal("No wallet was found in this browser. Install one, or open this page in your wallet’s own browser.");
    }
    say("Waiting for your wallet…");
    const wallet = Wallet.open(chosen);
    const account = await wallet.account();
    if (!account) throw new Refusal("Your wallet shared no account. Unlock it and try again.");
    return { wallet, account };
  }

  async function requireNetwork(wallet) {
    if (await wallet.isOn(chainId)) return;
    throw new Refusal(`Your wallet is on another network. Payments count only on ${network}.`, "network");
  }

  const actions = {
    async link() {
      const { wallet, account } = await connect();
      // A contract wallet's signature holds on one network only.
      await requireNetwork(wallet);
      const { id, message } = await post(`${base}wallets/challenge/`, { address: account });
      say("Sign the message in your wallet. It costs nothing and moves no tokens.");
      await post(`${base}wallets/link/`, { challenge: id, signature: await wallet.sign(account, message) });
      say(`Linked ${account}.`, "success");
      refresh();
    },

    async switch() {
      const { wallet } = await connect();
      await wallet.switchTo(chainId).catch((error) => {
        if (Wallet.codeOf(error) !== 4902) throw error;
        throw new Refusal(`Your wallet does not know ${network} (chain ${chainId}). Add it there, then try again.`);
      });
      await requireNetwork(wallet);
      say(`Your wallet is now on ${network}. You can go on.`, "success");
    },

    again: () => actions.pay(true),

    async pay(again = false) {
      if (!find("[data-pay]")) return refresh();
      const { pay: url, due } = find("[data-pay]").dataset;
      const agreed = find("[data-final]");
      if (!agreed.checked) {
        agreed.focus();
        throw new Refusal("Tick the box to confirm that you know this payment is final.");
      }
      const requireNoneOpen = () => {
        const earlier = noted();
        if (again || !earlier || Date.now() - earlier.at > AN_HOUR) return;
        throw new Refusal(
          "A payment was already started in this browser. Look at your wallet’s activity first: if it was sent, it will be credited.",
          "in_flight",
        );
      };
      requireNoneOpen();
      const { wallet, account } = await connect();
      await requireNetwork(wallet);
      const fields = { account, due, again: again ? "1" : "" };
      const { token, amount, decimals, symbol } = await post(url, fields);
      const held = await wallet.balance(token, account);
      if (held === null) throw new Refusal(`Your wallet cannot find ${symbol} on its network. Check its network settings.`);
      if (held < BigInt(amount)) {
        const [has, needs] = [held, BigInt(amount)].map((each) => `${Wallet.format(each, decimals)} ${symbol}`);
        throw new Refusal(`This account holds ${has}, and the payment is ${needs}. Nothing was sent.`);
      }
      // The order is placed before the wallet is asked, so that closing the tab loses nothing.
      const { transaction } = await post(url, { ...fields, place: "1" });
      await requireNetwork(wallet);
      requireNoneOpen();
      const earlier = noted();
      note({ at: Date.now() });
      say(`Confirm the payment of ${Wallet.format(BigInt(amount), decimals)} ${symbol} in your wallet.`);
      try {
        note({ at: Date.now(), hash: await wallet.send(account, transaction, chainId) });
      } catch (error) {
        // After any other failure the transaction may have left all the same.
        if (Wallet.declined(error)) note(earlier);
        throw error;
      }
      agreed.checked = false;
      await report();
    },
  };

  let busy = false;
  root.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-action]");
    if (!button || busy) return;
    busy = true;
    button.setAttribute("aria-disabled", "true");
    try {
      await actions[button.dataset.action]();
    } catch (error) {
      if (error instanceof Refusal) say(error.message, "error", error.code);
      else say(Wallet.explain(error), "error");
      refresh();
    } finally {
      busy = false;
      button.removeAttribute("aria-disabled");
    }
  });

  // The offer to pay again goes when the button to pay does.
  document.addEventListener("htmx:afterSwap", () => {
    if (!find("[data-pay]") && !find("[data-offer=in_flight]").hidden) say("");
  });

  Wallet.watch((wallets) => {
    const select = find("[data-wallets] select");
    const chosen = select.value || "0";
    select.replaceChildren(...wallets.map(({ name }, index) => new Option(name, index)));
    select.value = chosen;
    find("[data-wallets]").hidden = wallets.length < 2;
  });

  report();
})();
