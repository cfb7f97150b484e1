# shellcheck shell=sh
# Installs those of the named packages that the image lacks, with its own package manager.
# If it has none, $1 says whether they are "needed", or only "wanted". Those after "--" are extras, which never fail it.
urgency=$1
shift
has() { command -v "$1" >/dev/null; }
present() {
	case $1 in
	ca-certificates) has update-ca-certificates || has update-ca-trust ;;
	libgcc) test -e /usr/lib/libgcc_s.so.1 ;;
	libstdc++) test -e /usr/lib/libstdc++.so.6 ;;
	ripgrep) has rg ;;
	*) has "$1" ;;
	esac
}

missing='' required='' extra=false
for package; do
	if [ "$package" = -- ]; then
		extra=true
	elif ! present "$package"; then
		missing="$missing $package"
		$extra || required="$required $package"
	fi
done
test -n "$missing" || exit 0
echo "Installing$missing"

# A source that has gone away must not stand in the way of the others.
clean() { :; }
if has apt-get; then
	apt-get update -q || echo "Going on with the package sources that answered" >&2
	add() { apt-get install -q -y --no-install-recommends "$@"; }
	clean() { apt-get clean && rm -rf /var/lib/apt/lists/*; }
elif has apk; then
	add() { apk add --no-cache "$@"; }
elif manager=$(command -v dnf || command -v microdnf || command -v tdnf || command -v yum); then
	add() { "$manager" install -y "$@" || "$manager" install -y '--setopt=*.skip_if_unavailable=1' "$@"; }
	clean() { "$manager" clean all; }
elif has zypper; then
	add() { zypper --non-interactive install --no-recommends "$@"; }
elif has pacman; then
	add() { pacman -Sy --noconfirm --needed "$@"; }
else
	echo "The image lacks$missing, and has no package manager. To have them, add them to it, or choose another image." >&2
	test "$urgency" = wanted
	exit
fi

# Most managers install nothing if one name is unknown. Some fail for a source that they skipped, though all went well.
# shellcheck disable=SC2086 # The list is meant to be split.
add $missing || for package in $missing; do
	if present "$package" || add "$package" || present "$package"; then
		continue
	fi
	case "$required " in
	*" $package "*)
		echo "$package could not be installed. Let the build reach a package source that has it, or add it to the image." >&2
		exit 1
		;;
	*) echo "Going on without $package, which could not be installed" >&2 ;;
	esac
done
clean
