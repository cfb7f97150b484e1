# shellcheck shell=sh
# Starts Docker's daemon with the settings in $1, unless it answers, and waits until it does.
answers() { curl --silent --fail --max-time 30 --unix-socket /run/docker.sock --output /dev/null http://docker/_ping; }
answers && exit
echo "Starting BuildKit"
start-docker --config-file "$1" </dev/null >/var/log/docker.log 2>&1 &
until answers; do
	if ! kill -0 $! 2>/dev/null; then
		tail -n 20 /var/log/docker.log >&2
		exit 1
	fi
	sleep 0.5
done
