"""The window, its four views, actions and workers."""
