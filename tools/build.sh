# shellcheck shell=sh
# Sourced, from the top of the checkout, by the scripts that build.

. tools/packages.sh

# quietly COMMAND...: shows the command's output only if it fails.
quietly() (
  output=$("$@" 2>&1) || {
    printf '%s\n' "$output" >&2
    exit 1
  }
)

# configure FOLDER [OPTION...]: sets up a build folder, new or used. A used one
# is configured again, so that it sees the packages installed since.
configure() {
  need_packages gcc libc6-dev meson ninja-build pkgconf || return
  if [ -f "$1/build.ninja" ]; then
    set -- "$@" --reconfigure
  fi
  quietly meson setup "$@"
}
