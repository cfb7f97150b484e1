# shellcheck shell=sh
# Makes the user $1 unless there is one, with sudo if $2 is true, and gives it the directory $3.
# Images differ in their tools for this, and some have none, so it edits the files.
name=$1
touch /etc/passwd /etc/group
if ! grep -q "^$name:" /etc/passwd; then
	id=1000
	while grep -q "^[^:]*:[^:]*:$id:" /etc/passwd /etc/group; do id=$((id + 1)); done
	shell=/bin/bash
	test -x $shell || shell=/bin/sh
	grep -q "^$name:" /etc/group || echo "$name:x:$id:" >>/etc/group
	group=$(grep "^$name:" /etc/group | cut -d: -f3)
	echo "$name:x:$id:$group::/home/$name:$shell" >>/etc/passwd
	test ! -f /etc/shadow || echo "$name:*:20000:0:99999:7:::" >>/etc/shadow
	mkdir -p "/home/$name"
	test ! -d /etc/skel || cp -R /etc/skel/. "/home/$name"
	chown -R "$id:$group" "/home/$name"
fi
mkdir -p "$3"
chown -R "$(grep "^$name:" /etc/passwd | head -n 1 | cut -d: -f3,4)" "$3"
if [ "$2" = true ]; then
	# On the base template this group may write to /usr/local, where pip and npm install.
	if [ -e /etc/staff-group-for-usr-local ] && command -v usermod >/dev/null; then
		usermod --append --groups staff "$name"
	fi
	mkdir -p /etc/sudoers.d
	echo "$name ALL=(ALL:ALL) NOPASSWD: ALL" >"/etc/sudoers.d/emberbox-$(id -u "$name")"
	chmod 440 "/etc/sudoers.d/emberbox-$(id -u "$name")"
fi
