"""The geometry of each figure. The macros of figures.html turn it into SVG, for the page and the report alike."""
