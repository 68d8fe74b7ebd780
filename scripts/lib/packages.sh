# The Debian packages that each job needs, and how to install them. Sourced by the scripts.
# shellcheck shell=bash disable=SC2034

# What sonde links with. The cross build unpacks the same list for arm64.
LIBRARY_PACKAGES=(
    libbpf-dev
    libbz2-dev
    libc6-dev
    libcapstone-dev
    libdebuginfod-dev
    libdw-dev
    libelf-dev
    libglib2.0-dev
    libiberty-dev
    libjansson-dev
    liblzma-dev
    libncurses-dev
    libprotobuf-c-dev
    libre2-dev
    libsqlite3-dev
    libyaml-dev
    libzstd-dev
    zlib1g-dev
)
BUILD_PACKAGES=(clang g++ gcc meson ninja-build pkg-config protobuf-c-compiler "${LIBRARY_PACKAGES[@]}")
BUILD_PACKAGES+=(libmicrohttpd-dev) # a static sonde does without it
BUILD_PACKAGES+=(libcurl4-openssl-dev) # and without this
BUILD_PACKAGES+=(default-jdk-headless) # the Java agent needs its headers
BUILD_PACKAGES+=(libpfm4-dev)          # loaded at run time, so not for the static build
BUILD_PACKAGES+=(libgstreamer1.0-dev)  # and the tracer of pipelines
if grep -qs '^ID=ubuntu' /etc/os-release; then
    BUILD_PACKAGES+=(linux-tools-generic)
    # Ubuntu's /usr/sbin/bpftool only looks for the running kernel's copy; any copy will do here.
    find_bpftool() { dirname "$(printf '%s\n' /usr/lib/linux-tools/*/bpftool | sort -V | tail -1)"; }
else
    BUILD_PACKAGES+=(bpftool)
    find_bpftool() { echo /usr/sbin; }
fi

LINT_PACKAGES=(clang-format clang-tidy eslint flake8 git mypy node-typescript shellcheck)
LINT_PACKAGES+=(liblua5.4-dev) # for the test program that embeds it
LINT_PACKAGES+=(libc6-dev-arm64-cross) # for the code that only arm64 compiles

# What runs the tests and builds the known-answer programs.
PROGRAM_PACKAGES=(binutils g++ golang-go lld python3-pytest rustc)
TEST_PACKAGES=(
    "${PROGRAM_PACKAGES[@]}"
    chromium
    debuginfod
    dwz
    g++-aarch64-linux-gnu
    libjemalloc2
    libtcmalloc-minimal4
    linux-perf
    iproute2
    libpython3.11
    graphviz
    gstreamer1.0-libav
    gstreamer1.0-plugins-base
    gstreamer1.0-plugins-good
    gstreamer1.0-plugins-ugly
    gstreamer1.0-tools
    liblua5.1-0-dev
    liblua5.3-dev
    liblua5.4-dev
    libluajit-5.1-dev
    lua5.1
    lua5.2
    lua5.3
    lua5.4
    luajit
    mount
    musl-tools
    nodejs
    php-cli
    php-fpm
    procps
    sqlite3
    strace
    sysstat
    tmux
    util-linux
    xz-utils
)
TEST_PACKAGES+=(bash-completion dpkg-dev fish man-db python3-yaml systemd zsh) # for the package
# All that clickhouse-server needs; scripts/fetch-clickhouse unpacks the server itself.
CLICKHOUSE_PACKAGES=(clickhouse-common nodejs openssl)
FUZZ_PACKAGES=(clang libclang-rt-dev llvm) # llvm names the frames of a crash
CROSS_PACKAGES=(debian-archive-keyring g++-aarch64-linux-gnu libc6-dev-arm64-cross xz-utils)
GUEST_PACKAGES=("${PROGRAM_PACKAGES[@]}" cpio g++-aarch64-linux-gnu qemu-system-arm qemu-system-x86)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. Says nothing when none is.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt. It needs its own equivalents of: $*" >&2
        return
    fi
    local installed package missing=()
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
    for package; do
        [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}" >&2
    # One unreachable repository fails the update, but need not stop the installation.
    as_root apt-get -qq update || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
        --no-remove -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}
