"""Measures Rookery and Apache ZooKeeper in turn."""
