"""The API: a module for each group of routes. A route parses, calls the SDK and replies."""
