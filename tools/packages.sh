# shellcheck shell=sh
# Sourced by the scripts that have to work on a fresh machine.

# need_packages NAME...: installs the Debian packages that are missing. Where
# it can't, it names them and goes on, as they may have come some other way.
need_packages() (
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: $*" >&2
    exit 0
  fi

  missing=
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed || missing="$missing $package"
  done
  [ -n "$missing" ] || exit 0

  if [ "$(id -u)" -eq 0 ]; then
    as_root=
  elif command -v sudo >/dev/null; then
    as_root=sudo
  else
    echo "Packages are missing. As root, run: apt-get install$missing" >&2
    exit 0
  fi

  echo "Installing missing packages:$missing" >&2
  # An unrelated source that is down fails the update but not the install.
  $as_root apt-get -qq update >&2 || true
  # shellcheck disable=SC2086 # one word for each package
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq \
    -o DPkg::Lock::Timeout=300 install --no-install-recommends $missing >&2
)
