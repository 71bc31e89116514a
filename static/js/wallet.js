// Finds browser wallets (EIP-6963, else window.ethereum) and speaks EIP-1193 to them.
(() => {
  "use strict";

  const announced = new Map();
  const listeners = [];

  window.addEventListener("eip6963:announceProvider", ({ detail }) => {
    if (!detail?.info?.uuid || typeof detail.provider?.request !== "function") return;
    announced.set(detail.info.uuid, { name: String(detail.info.name), provider: detail.provider });
    for (const listener of listeners) listener(all());
  });
  window.dispatchEvent(new Event("eip6963:requestProvider"));

  function all() {
    if (announced.size) return [...announced.values()];
    return window.ethereum ? [{ name: "Browser wallet", provider: window.ethereum }] : [];
  }

  function watch(listener) {
    listeners.push(listener);
    listener(all());
  }

  const hex = (number) => `0x${BigInt(number).toString(16)}`;
  const hexOfText = (text) =>
    `0x${[...new TextEncoder().encode(text)].map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  // Mobile wallets wrap the code that they mean.
  const codeOf = (error) => error?.data?.originalError?.code ?? error?.code;
  const declined = (error) => [4001, 5000].includes(codeOf(error));

  function explain(error) {
    if (declined(error)) return "You declined the request in your wallet. Nothing was sent.";
    const known = {
      "-32002": "Your wallet already has a request open. Answer it there, then try again.",
      4100: "Your wallet is locked, or not connected to this site. Unlock it and try again.",
      4900: "Your wallet is offline. Check its connection and try again.",
      4901: "Your wallet cannot reach this network. Check its connection and try again.",
    };
    const words = String(error?.message ?? error).slice(0, 200);
    if (/insufficient funds/i.test(words)) return "This account has too little ETH for the network’s fee.";
    return known[codeOf(error)] ?? `Your wallet could not do that. It said: “${words}”`;
  }

  function format(amount, decimals) {
    const unit = 10n ** BigInt(decimals);
    const fraction = (amount % unit).toString().padStart(Number(decimals), "0").replace(/0+$/, "");
    return (amount / unit).toLocaleString("en-US") + (fraction && `.${fraction}`);
  }

  function open({ provider }) {
    const ask = (method, ...params) => provider.request({ method, params });
    return {
      account: async () => (await ask("eth_requestAccounts"))[0]?.toLowerCase(),
      isOn: async (chainId) => BigInt(await ask("eth_chainId")) === BigInt(chainId),
      switchTo: (chainId) => ask("wallet_switchEthereumChain", { chainId: hex(chainId) }),
      sign: (account, text) => ask("personal_sign", hexOfText(text), account),
      // null when there is no such contract on the wallet's network.
      async balance(token, account) {
        const data = `0x70a08231${account.slice(2).padStart(64, "0")}`;
        const answer = await ask("eth_call", { to: token, data }, "latest");
        return answer === "0x" ? null : BigInt(answer);
      },
      // With chainId named, a wallet that has changed network meanwhile refuses.
      send: (from, { to, data }, chainId) =>
        ask("eth_sendTransaction", { from, to, data, value: "0x0", chainId: hex(chainId) }),
    };
  }

  window.CheckpointWallet = { all, watch, open, explain, declined, codeOf, format };
})();
