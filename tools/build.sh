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

# need_program NAME VERSION: puts that release from PyPI on the PATH.
PATH=$PWD/build-tools/bin:$PATH
need_program() {
  "build-tools/bin/$1" --version 2>/dev/null | grep -qwF "$2" && return
  need_packages python3-venv || return
  echo "Installing $1 $2 into build-tools/" >&2
  python3 -m venv build-tools/venv &&
    quietly build-tools/venv/bin/pip install "$1==$2" &&
    mkdir -p build-tools/bin &&
    ln -sf "../venv/bin/$1" build-tools/bin/
}

need_build_tools() {
  need_packages gcc libc6-dev ninja-build pkgconf && need_program meson 1.13.1
}

# configure FOLDER [OPTION...]: sets up a build folder, new or used. A used one
# is configured again, so that it sees the packages installed since.
configure() {
  need_build_tools || return
  if [ -f "$1/build.ninja" ]; then
    set -- "$@" --reconfigure
  fi
  quietly meson setup "$@"
}
