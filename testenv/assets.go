package testenv

import (
	"context"
	"path/filepath"

	"emberbox/vm/image"
	"emberbox/vm/tool"
)

// wanted are the assets that tests have asked for, in order, by the time that Main fetches them.
var wanted []asset

type asset struct {
	name  string
	build func(ctx context.Context, assets image.Assets, dir string) error
}

// Want has Main fill a directory once, while it still has the network, and returns where that will be.
func Want(name string, build func(ctx context.Context, assets image.Assets, dir string) error) string {
	wanted = append(wanted, asset{name, build})
	return cacheOptions().Assets().Path(name, "")
}

// DebianTree returns where a Debian system with some packages will be, once Main
// has fetched it. Its name must change whenever they do.
func DebianTree(name string, packages ...string) string {
	return filepath.Join(Want(name, func(ctx context.Context, assets image.Assets, dir string) error {
		return assets.Bootstrap(ctx, filepath.Join(dir, "tree"), "essential", packages...)
	}), "tree")
}

// DebianPackages returns where a flat, unsigned apt repository will be, once Main has fetched it.
// It has all that a DebianTree lacks to install some packages.
func DebianPackages(name, tree string, packages ...string) string {
	return Want(name, func(ctx context.Context, _ image.Assets, dir string) error {
		const script = `dir=$1 tree=$2; shift 2; cd "$dir"; mkdir -p lists/partial partial
			get() {
				apt-get -q -o Dir="$tree" -o Dir::State::status="$tree/var/lib/dpkg/status" \
					-o Dir::State::lists="$dir/lists" -o Dir::Cache="$dir" -o Dir::Cache::archives="$dir" \
					-o APT::Sandbox::User=root "$@"
			}
			get update; get install -y --download-only --no-install-recommends "$@"; rm -r lists partial
			n=0; for deb in *.deb; do
				n=$((n + 1)); mv "$deb" $n.deb; dpkg-deb --field $n.deb
				printf 'Filename: %s\nSize: %s\nSHA256: %.64s\n\n' $n.deb "$(stat -c %s $n.deb)" "$(sha256sum $n.deb)"
			done >Packages`
		_, err := tool.Program{Name: "sh"}.Run(ctx, append([]string{"-ec", script, "sh", dir, tree}, packages...)...)
		return err
	})
}

// DebianMirror returns where a copy of a part of Debian's archive will be, once Main has fetched it. It has the signed
// index of a DebianTree's first source, and all that the tree lacks to install some packages, under their URLs' paths.
// Its file "host" names the host of those URLs.
func DebianMirror(name, tree string, packages ...string) string {
	return Want(name, func(ctx context.Context, _ image.Assets, dir string) error {
		const script = `dir=$1 tree=$2; shift 2; cd "$dir"; mkdir -p apt/lists/partial
			grep -m 1 '^deb ' "$tree/etc/apt/sources.list" >apt/sources.list
			read -r _ archive suite _ <apt/sources.list
			get() {
				apt-get -qq -o Dir="$tree" -o Dir::State::status="$tree/var/lib/dpkg/status" -o APT::Sandbox::User=root \
					-o Dir::State::lists="$dir/apt/lists" -o Dir::Cache="$dir/apt" \
					-o Dir::Etc::sourcelist="$dir/apt/sources.list" "$@"
			}
			get update; get install --print-uris --no-install-recommends "$@" >apt/wanted
			for index in InRelease main/binary-amd64/Packages.xz; do
				echo "'${archive%/}/dists/$suite/$index'" >>apt/wanted
			done
			for url in $(cut -d "'" -f 2 apt/wanted); do
				file=$(echo "${url#*://*/}" | sed 's/%2b/+/g; s/%7e/~/g'); mkdir -p "${file%/*}"
				/usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file "$url" "$dir/$file"
			done
			echo "$archive" | cut -d / -f 3 >host; rm -r apt`
		_, err := tool.Program{Name: "sh"}.Run(ctx, append([]string{"-ec", script, "sh", dir, tree}, packages...)...)
		return err
	})
}
