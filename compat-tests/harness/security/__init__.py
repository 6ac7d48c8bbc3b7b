"""Credentials made at test time, and the clients that present them."""
