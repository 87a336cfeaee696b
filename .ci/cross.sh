# shellcheck shell=bash
# Toolchains for other platforms. What Debian doesn't package for this machine
# is fetched or built under $cross, with no change to the system: GCC for
# aarch64 and Windows, musl for both processors, and Check for every target.

cross=$PWD/build-ci/cross

# apt-get on lists of its own, which add arm64 and sources to the system's
# Debian mirror. It downloads into $cross/apt.
own_apt() (
  mkdir -p "$cross/apt/lists/partial"
  cd "$cross/apt" || exit
  apt=(apt-get -o "Dir::Etc::SourceList=$PWD/sources.list"
    -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD" -o APT::Architectures::=arm64)
  if ! [ -f updated ]; then
    # shellcheck disable=SC2016,SC1091 # apt fills in the fields
    apt-get indextargets --no-release-info \
      --format $'deb $(REPO_URI) $(RELEASE) main\ndeb-src $(REPO_URI) $(RELEASE) main' \
      "Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" \
      'Component: main' | sort -u >sources.list
    quietly "${apt[@]}" update
    touch updated
  fi
  quietly "${apt[@]}" "$@"
)

# from_conda NAME ARGUMENT...: installs conda-forge's packages in $cross/NAME.
from_conda() {
  [ ! -f "$cross/$1/installed" ] || return 0
  quietly micromamba create -y -p "$cross/$1" --override-channels \
    -c conda-forge "${@:2}"
  touch "$cross/$1/installed"
}

# musl_root PROCESSOR FOLDER: unpacks musl there, with gcc's specs to match.
musl_root() {
  local triple=$1-linux-musl root=$2 arch=amd64 package
  [ ! -f "$root/gcc.specs" ] || return 0
  [ "$1" = x86_64 ] || arch=arm64
  for package in musl musl-dev; do
    own_apt download "$package:$arch"
    dpkg-deb -x "$cross/apt/$package"_*_"$arch.deb" "$root"
  done
  ln -sf "$root/lib/$triple/libc.so" "$root/usr/lib/$triple/"
  sed -E "s# (/usr/|/lib/)# $root\1#g; s#-L/usr/#-L$root/usr/#" \
    "$root/usr/lib/$triple/musl-gcc.specs" >"$root/gcc.specs"
}

# build_check FOLDER TRIPLE COMPILER...: installs a static Check in the folder.
build_check() (
  prefix=$1 triple=$2
  [ ! -f "$prefix/lib/pkgconfig/check.pc" ] || exit 0
  need_packages make
  own_apt source --download-only check
  mkdir -p "$prefix/source"
  cd "$prefix/source" || exit
  tar -xf "$cross"/apt/check_*.orig.tar.gz --strip-components=1
  quietly ./configure --prefix="$prefix" --host="$triple" \
    --build=x86_64-pc-linux-gnu --disable-shared --disable-subunit \
    --disable-build-docs CC="${*:3}" CFLAGS='-O1 -fPIC'
  quietly make -j2 install SUBDIRS='lib src .'
)

meson_list() {
  local words=("${@/#/\'}")
  local IFS=,
  echo "[${words[*]/%/\'}]"
}

# write_cross_file PROCESSOR-LIBC-COMPILER: writes $cross/that.ini, where LIBC
# is glibc, musl or mingw, and readies all that the file names.
write_cross_file() {
  local processor libc compiler
  IFS=- read -r processor libc compiler <<<"$1"
  local system=linux root=$cross/$processor-$libc
  local tools= # what the names of GCC and its binutils start with
  local clang=() cpp=() link=() runner=()
  mkdir -p "$root"

  # Debian 12's cross compilers are too old for C23.
  if [ "$libc" = mingw ]; then
    from_conda win-64 'gxx_impl_win-64>=15'
    tools=$cross/win-64/bin/x86_64-w64-mingw32-
  elif [ "$processor" = aarch64 ]; then
    from_conda linux-aarch64 'gxx_impl_linux-aarch64>=15'
    tools=$cross/linux-aarch64/bin/aarch64-conda-linux-gnu-
  fi
  local gcc=("${tools}gcc") host sysroot libgcc
  host=$("${gcc[@]}" -dumpmachine)
  sysroot=$("${gcc[@]}" -print-sysroot)
  libgcc=$(dirname "$("${gcc[@]}" -print-libgcc-file-name)")
  if [ "$processor" = aarch64 ]; then
    need_packages qemu-user
    runner=(qemu-aarch64 -L "$sysroot")
  fi

  case $libc in
  glibc)
    clang=(clang-22 "--target=$host" "--sysroot=$sysroot"
      "--gcc-install-dir=$libgcc")
    cpp=("${tools}g++")
    link=("-Wl,-rpath,$libgcc")
    [ "$compiler" = gcc ] || link+=(-fuse-ld=lld)
    ;;
  musl)
    local triple=$processor-linux-musl
    musl_root "$processor" "$root"
    gcc+=("-specs=$root/gcc.specs")
    clang=(clang-22 "--target=$triple" "--sysroot=$root"
      "-isystem$root/usr/include/$triple")
    if [ "$processor" = aarch64 ]; then # libgcc's atomics call into glibc
      gcc+=(-mno-outline-atomics) clang+=(-mno-outline-atomics)
    fi
    [ "$compiler" = gcc ] || link=(-fuse-ld=lld -static-libgcc
      {-B,-L}{"$root/usr/lib/$triple","$libgcc"}
      "-Wl,--dynamic-linker=$root/lib/ld-musl-$processor.so.1")
    ;;
  mingw)
    need_packages wine wine64
    from_conda winpthread --platform=win-64 --no-deps libwinpthread
    export WINEPATH="Z:$cross/winpthread/Library/bin;Z:$cross/win-64/$host/lib"
    system=windows cpp=("${tools}g++") runner=(wine)
    ;;
  esac
  build_check "$root/check" "$host" "${gcc[@]}"

  local c=("${gcc[@]}")
  if [ "$compiler" = clang ]; then
    need_packages clang-22 lld-22
    c=("${clang[@]}")
    [ ${#cpp[@]} = 0 ] || cpp=(clang++-22 "${clang[@]:1}")
  fi
  cat >"$cross/$1.ini" <<END
[binaries]
c = $(meson_list "${c[@]}")
# Debian has no C++ library for musl, so there it names no compiler.
cpp = $(meson_list "${cpp[@]:-false}")
ar = '${tools}ar'
strip = '${tools}strip'
pkg-config = 'pkg-config'
${runner:+exe_wrapper = $(meson_list "${runner[@]}")}

[built-in options]
c_link_args = $(meson_list "${link[@]}")
cpp_link_args = c_link_args

[properties]
pkg_config_libdir = '$root/check/lib/pkgconfig'

[host_machine]
system = '$system'
cpu_family = '$processor'
cpu = '$processor'
endian = 'little'
END
}
