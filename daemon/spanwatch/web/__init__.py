"""The bridge's page and the report. Both are HTML with SVG figures, drawn on the server by the same templates."""
