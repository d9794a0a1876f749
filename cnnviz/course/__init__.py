"""Lesson files, tasks and progress."""
