"""A network scores spans and tags, and a chart finds the tree."""
