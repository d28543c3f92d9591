"""Imports users' code, and keeps its state from passing between matches and between instances."""
