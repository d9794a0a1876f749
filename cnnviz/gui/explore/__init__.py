"""The Explore view: the debugger."""
