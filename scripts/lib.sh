# shellcheck shell=bash
# What the scripts share. Source it.

# Debian's and Ubuntu's names for all that the release build needs.
# shellcheck disable=SC2034
build_packages=(
    ca-certificates cmake gcc libc6-dev ninja-build pkg-config
    libcurl4-openssl-dev libedit-dev libjson-c-dev libnanopb-dev libonig-dev libutf8proc-dev libxxhash-dev libyajl-dev
    libdlpack-dev libmicrohttpd-dev libopenblas-dev nettle-dev
)

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    printf '%s\n' "$output" >&2
    return 1
}

# install_packages PACKAGE...
# Installs those that are missing, as root or through sudo. It is quick and silent when none is.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get. If the next step fails, install its equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if (($(id -u) != 0)); then
        command -v sudo >/dev/null || fail "there is no sudo here; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    # One broken source makes the update fail, and the others may still have all that we need.
    quietly "${as_root[@]}" apt-get update || true
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}" ||
        fail "could not install ${missing[*]}"
}
