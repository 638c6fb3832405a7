"""Writes another framework's graph as Kiln source. A framework adds only a table of its operators."""
