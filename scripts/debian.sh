# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Getting things from Debian, through the mirror that the system already uses.

# install_packages PACKAGE...: install those that the system lacks.
install_packages()
{
	local package missing=() as_root=()

	command -v dpkg-query >/dev/null ||
		die "this is not Debian: install the like of '$*', then set APT=no"
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -qx installed || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID)); then
		command -v sudo >/dev/null ||
			die "there is no sudo: as root, run: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	say "Installing ${missing[*]}"
	# One broken third-party source must not stop us: the install will tell.
	"${as_root[@]}" apt-get -qq update >&2 || true
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

mirror()
{
	local url=${MIRROR:-} codename

	if [[ -z $url ]]; then
		codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
		# shellcheck disable=SC2016 # apt expands these fields
		url=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' \
			'Component: main' | sed -En "s/^($codename|stable|oldstable) //p" | sed -n 1p)
	fi
	[[ $url ]] || die "apt's sources name no Debian mirror: set MIRROR to one"
	echo "${url%/}"
}

has_sha256()
{
	[[ -f $1 && $(sha256sum <"$1") == "$2  -" ]]
}

# fetch_kernel VERSION SHA256: print the path of the verified tarball.
fetch_kernel()
{
	local name=linux_$1.orig.tar.xz sha256=$2 url
	local file=$CACHE/dl/$name

	if ! has_sha256 "$file" "$sha256"; then
		url=$(mirror)/pool/main/l/linux/$name
		say "Downloading $name"
		mkdir -p "$CACHE/dl"
		rm -f "$file" "$file".part*
		/usr/lib/apt/apt-helper -qq -oAPT::Sandbox::User="$(id -un)" \
			download-file "$url" "$file.part" "SHA256:$sha256" >&2 ||
			die "no intact copy of $name came: try again, or set TARBALL or KDIR"
		mv "$file.part" "$file"
	fi
	echo "$file"
}

# private_apt ARGUMENT...: apt-get for a machine that has nothing installed.
# It needs no root and leaves the system's own state alone.
private_apt()
{
	local state=$CACHE/apt

	apt-get -qq -oAPT::Architecture=amd64 -oAPT::Architectures=amd64 \
		-oAPT::Sandbox::User="$(id -un)" \
		-oAPT::Default-Release= -oAcquire::Languages=none -oAcquire::Retries=3 \
		-oDir::Etc::sourcelist="$state/sources.list" -oDir::Etc::sourceparts=/dev/null \
		-oDir::Etc::preferences=/dev/null -oDir::Etc::preferencesparts=/dev/null \
		-oDir::State="$state" -oDir::State::Lists="$state/lists" \
		-oDir::State::status="$state/status" -oDir::Cache="$state/cache" \
		"$@" >&2
}

private_apt_update()
{
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]' url

	url=$(mirror)
	mkdir -p "$CACHE"/apt/{lists,cache/archives}/partial
	: >"$CACHE/apt/status"
	cat >"$CACHE/apt/sources.list" <<-END
		deb $key $url/ trixie main
		deb $key $url/ trixie-backports main
		deb-src $key $url/ trixie-backports main
		deb-src $key $url/ sid main
	END
	private_apt update --error-on=any
}

# unpack_packages FOLDER PACKAGE...: trixie's packages and all they depend on.
unpack_packages()
{
	local folder=$1 archives=$1.debs deb top

	mkdir -p "$archives/partial" "$folder"
	private_apt -oDir::Cache::archives="$archives" install --download-only \
		--no-install-recommends --target-release trixie-backports "${@:2}"
	for top in bin sbin lib lib64; do
		mkdir -p "$folder/usr/$top"
		ln -s "usr/$top" "$folder/$top"
	done
	for deb in "$archives"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -xC "$folder" --keep-directory-symlink --no-same-owner
	done
}

# fetch_source PACKAGE/SUITE: download its source package to the current folder.
fetch_source()
{
	private_apt source --download-only --only-source "$1"
}
