"""Starts Rookery and Apache ZooKeeper servers, and talks to them."""
