"""Sheets, figures and animations."""
