"""PARSEVAL scores."""
