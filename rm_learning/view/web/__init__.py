"""The page for a browser: what it shows, the one file that holds it, and its server."""
