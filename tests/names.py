import sys

# Markup for a file's name, to see that it is shown as it is. Windows allows no < in a name.
MARKUP = "&amp;" if sys.platform == "win32" else "<b>"
