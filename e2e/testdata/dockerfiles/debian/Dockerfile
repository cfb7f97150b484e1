from debian:bare
label purpose="a service, as people write them" \
      owner=nobody
run useradd --create-home --uid 1500 web \
 # A comment in the middle of a command
 && install -d -o web -g web /app /app/data \
 && curl --silent --show-error --fail https://good.test/ >/app/page
env LANG=C PORT=8000
volume /app/data
expose 8000
user web
workdir /app
entrypoint ["/bin/sh", "-c"]
cmd ["echo \"serving as $(id -un) in $PWD\"; exec sleep 99999"]
