"""The plugins that ship with vidmod. Each folder but `kit` has its own entry point."""
