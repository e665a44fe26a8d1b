"""index.html: the page, the data that it carries, and its scripts."""
