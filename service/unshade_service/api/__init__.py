"""The HTTP API and the web page. Never imports torch."""
