"""Scenes, theme, colour scales and formulas, drawn with a QPainter. No widgets."""
