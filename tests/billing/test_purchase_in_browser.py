"""The whole purchase in Chromium, on a real server, with a test wallet that forwards to anvil."""

from eth_account import Account
from eth_account.messages import encode_defunct
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.fixtures import running

# More digits than a JavaScript number holds.
PRICES = "bronze=0,silver=100.000000000000000001,gold=1000"
DUE = 300 * 10**18 + 3
ANNOUNCE = """
const request = async (call) => {
  const answer = await window.askTestWallet(call.method, call.params ?? []);
  if (answer.error) throw answer.error;
  return answer.result;
};
const detail = { info: { uuid: "test", name: "Test wallet" }, provider: { request } };
window.addEventListener("eip6963:requestProvider", () =>
  window.dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail })));
"""


class BrowserWallet:
    def __init__(self, chain, page):
        self.chain, self.signer = chain, Account.create()
        self.address = self.active = self.signer.address
        self.network, self.declines, self.sent = "0x1", False, []
        chain.rpc("anvil_setBalance", self.address, hex(10**18))
        chain.rpc("anvil_impersonateAccount", self.address)
        page.expose_function("askTestWallet", self.ask)
        page.add_init_script(ANNOUNCE)

    def ask(self, method, params):
        if self.declines and method in ("personal_sign", "eth_sendTransaction"):
            return {"error": {"code": 4001, "message": "User rejected the request."}}
        return {"result": self.answer(method, params)}

    def answer(self, method, params):
        if method == "eth_requestAccounts":
            return [self.active]
        if method == "eth_chainId":
            return self.network
        if method == "wallet_switchEthereumChain":
            self.network = params[0]["chainId"]
            return None
        if method == "personal_sign":
            return self.signer.sign_message(encode_defunct(hexstr=params[0])).signature.to_0x_hex()
        result = self.chain.rpc(method, *params)
        if method == "eth_sendTransaction":
            self.sent.append(result)
        return result


def test_an_admin_buys_silver_and_pays_exactly_once(chain, new_page, tmp_path):
    with running(tmp_path, **chain.settings | {"CHECKPOINT_TIER_PRICES": PRICES}) as server:
        project, page = server.bootstrap(), new_page()
        wallet = BrowserWallet(chain, page)

        def press(name):
            page.get_by_role("button", name=name).click()

        def told(words):
            expect(page.locator("[data-notice]:visible")).to_contain_text(words, timeout=30_000)

        def reaches(stage):
            expect(page.locator(f"[data-stage={stage}]")).to_be_visible(timeout=60_000)

        sign_in(page, project, "admin")
        page.get_by_role("link", name="Billing").click()
        page.get_by_label("Months").fill("3")
        press("See the quote")
        expect(page.locator(".quote-total")).to_contain_text("300.000000000000000003")

        press("Connect a wallet")
        told("another network")
        press("Switch to Base")
        told("now on Base")
        press("Connect a wallet")
        told("Linked")

        press("Burn 300")
        told("Tick the box")
        page.get_by_label("cannot be refunded").check()
        chain.mint(wallet.address, DUE - 1)
        press("Burn 300")
        told("holds 300.000000000000000002")
        chain.mint(wallet.address, DUE + 1)
        wallet.active = chain.accounts[0]
        press("Burn 300")
        told("is not linked")
        wallet.active, wallet.declines = wallet.address, True
        press("Burn 300")
        told("You declined")
        assert wallet.sent == []

        wallet.declines = False
        chain.rpc("evm_setAutomine", False)
        try:
            press("Burn 300")
            reaches("seen")
            expect(page.locator("[data-notice]:visible")).to_have_count(0, timeout=30_000)
            page.get_by_text("cancel or drop").click()
            page.get_by_label("cannot be refunded").check()
            press("Burn 300")
            told("already on its way")
            chain.mine(1)
        finally:
            chain.rpc("evm_setAutomine", True)
        reaches("confirming")
        expect(page.get_by_role("button", name="send another payment")).to_be_hidden()
        assert project.api("GET", "billing").json()["tier"] == "bronze"
        chain.mine()
        reaches("active")

        (tx_hash,) = wallet.sent
        assert int(chain.call(chain.token, "balanceOf(address)", wallet.address), 16) == DUE
        state = project.api("GET", "billing").json()
        assert (state["tier"], state["balance"]) == ("silver", "0")
        assert [payment["amount"] for payment in state["payments"]] == [str(DUE)]
        page.get_by_role("link", name="Back to billing").click()
        link = page.locator("#billing-payments a")
        expect(link).to_have_attribute("href", f"https://basescan.org/tx/{tx_hash}")

        page.get_by_text("Paid, and it is not here?").click()
        page.get_by_label("Transaction hash").fill(tx_hash.upper())
        press("Look it up")
        expect(page.locator("#toasts")).to_contain_text("counts only once")
        assert project.api("GET", "billing").json()["balance"] == "0"
