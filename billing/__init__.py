"""Wallets and payments on Base. Its only effect is to set a project's tier."""
