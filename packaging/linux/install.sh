#!/bin/sh
# Install cnnviz for this user: a menu entry, its kinds of file, and the command.
# With --remove, take all that away again. Your own work is kept either way.
set -eu
here=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
app=$HOME/.local/lib/cnnviz
command=$HOME/.local/bin/cnnviz
entry=$data/applications/cnnviz.desktop
types=$data/mime/packages/cnnviz.xml
icon=$data/icons/hicolor/scalable/apps/cnnviz.svg
parts="_internal cnnviz cnnviz-window install.sh"

remove_app() {
  for part in $parts; do rm -rf "${app:?}/$part"; done
}

case ${1:-} in
"")
  if [ "$here" != "$(readlink -f "$app")" ]; then
    remove_app
    mkdir -p "$app"
    for part in $parts; do cp -RP "$here/$part" "$app"; done
  fi
  install -D -m 644 "$app/_internal/desktop/cnnviz.xml" "$types"
  install -D -m 644 "$app/_internal/desktop/cnnviz.svg" "$icon"
  install -D -m 644 "$app/_internal/desktop/cnnviz.desktop" "$entry"
  quoted=$(printf %s "$app/cnnviz-window" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
  printf 'Exec="%s" %%f\n' "$quoted" >>"$entry"
  mkdir -p "$(dirname "$command")"
  ln -sf "$app/cnnviz" "$command"
  message="cnnviz is in your menu, and its command is $command. You may delete the download."
  ;;
--remove)
  [ "$(readlink "$command")" != "$app/cnnviz" ] || rm "$command"
  rm -f "$entry" "$types" "$icon"
  remove_app
  rmdir "$app" 2>/dev/null || true
  message="cnnviz is removed. Your work is still in $data/cnnviz."
  ;;
*)
  echo "Usage: $0 [--remove]" >&2
  exit 2
  ;;
esac
# Only a desktop has these two programs.
update-mime-database "$data/mime" >/dev/null 2>&1 || true
update-desktop-database "$data/applications" >/dev/null 2>&1 || true
echo "$message"
