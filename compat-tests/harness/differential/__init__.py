"""Sends one random program to two sets of servers and compares everything they answer."""
