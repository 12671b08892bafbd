"""Trees and charts as SVG, as text diagrams and as LaTeX."""
